# %% [markdown]
# # Causes of death from censored follow-up
#
# Dispenzieri et al. (2012) measured serum free light chains in 7,874 residents of Olmsted County,
# Minnesota, aged 50 or more, and followed them for up to 14 years. We estimate each person's risk
# of dying of circulatory disease, cancer or anything else, check those risks on people that the fit
# has not seen, and measure the harm of dropping those whose follow-up ended early.

# %%
import numpy as np
import pandas as pd
from showing import save, show

import ssanova

people = ssanova.datasets.flchain()
names = {"Circulatory": "circulatory", "Neoplasms": "cancer"}
people["cause"] = people["chapter"].map(names).fillna("other").where(people["death"] == 1, "alive")
people["years"] = people["futime"] / 365.25
people["flc"] = people["kappa"] + people["lambda"]
labels = {
    "age": "Age (years)",
    "sex": "Sex",
    "years": "Years of follow-up",
    "flc": "Free light chains (mg/dL)",
    "log(flc)": "Log free light chains",
}

held_out = people[1::3]
training = people.drop(held_out.index)
show(training["cause"].value_counts().to_frame("people"))

# %% [markdown]
# ## The fit
#
# Time is a smooth term of every cause without being named. Naming it in an interaction lets the
# effect of the light chains change as the measurement grows old.

# %%
fit = ssanova.competing_risks(
    "cause ~ age + sex + log(flc) + log(flc):years", training, time="years", censored="alive"
)
show(fit.anova())

# %% [markdown]
# Age dominates, and the light chains come next. The components are parts of each cause's log
# hazard. That in time is the baseline, which is kept flexible: ripples within its band are noise.

# %%
save(fit.plot(["age", "log(flc)", "years"], labels=labels), "flchain_components")

# %% [markdown]
# ## Hazard ratios
#
# A category has one hazard ratio for each cause, as in Cox regression.

# %%
ratios = fit.coefficients.query("term == 'sex'")
show(ratios[["class", "level", "against", "ratio", "ratio_lower", "ratio_upper"]])

# %% [markdown]
# A number has a curve of them, here against 3 mg/dL. The light chains' effect may change with time,
# so the ratios are for stated times.

# %%
levels = {"flc": np.linspace(1, 10, 100)}
figure = fit.plot_contrast(
    "flc", 3, scale="hazard_ratio", horizon=[1, 10], at=levels, labels=labels
)
save(figure, "flchain_hazard_ratios")

# %% [markdown]
# ## Risks
#
# A hazard is not a risk: to die of one cause, a person must first escape the others. The hazard of
# cancer rises with age throughout, yet its ten-year risk falls among the oldest.

# %%
save(fit.plot_risk("age", by="sex", horizon=10, labels=labels), "flchain_risk_by_age")

# %% [markdown]
# The same fit gives every other horizon. Here are men of 70 with usual and with high light chains.

# %%
men = {"age": 70, "sex": "M", "flc": [3, 6]}
save(fit.plot_risk(at=men, stacked=False, labels=labels), "flchain_risk_by_time")

# %% [markdown]
# Averaged over the cohort's ages and sexes, the two levels differ in ten-year risk by this much.
# It is an association: light chains also rise with kidney disease and inflammation.

# %%
high, usual = training.assign(flc=6), training.assign(flc=3)
show(fit.contrast(high, usual, "difference", horizon=10, average=True))

# %% [markdown]
# The same comparison in years of life lost, out of the first ten:

# %%
show(fit.contrast(high, usual, horizon=10, quantity="restricted_mean", average=True))

# %% [markdown]
# Without other predictors, the smooth risks can be drawn over the Aalen-Johansen steps.

# %%
crude = ssanova.competing_risks("cause ~ sex*years", people, time="years", censored="alive")
save(crude.plot_risk(by="sex", classes="cancer", steps=True, labels=labels), "flchain_observed")

# %% [markdown]
# ## Validation
#
# Some of the held-out people were censored too. So calibration is against Aalen-Johansen estimates,
# and the Brier score, AUC and Uno's concordance weight each known outcome by the inverse chance of
# its being known.

# %%
save(fit.plot_calibration(held_out, bins=6, horizon=10, labels=labels), "flchain_calibration")
show(fit.evaluate(held_out, 10))

# %% [markdown]
# The model ranks people well for circulatory and other deaths, though it understates the highest
# circulatory risks in this third. For cancer the Brier score is barely under that of giving
# everyone the same risk.
#
# ## Dropping the censored
#
# `polychotomous` needs everyone's state at ten years. It is tempting to drop those whose follow-up
# ended sooner.

# %%
is_lost = (people["cause"] == "alive") & (people["years"] < 10)
known = people[~is_lost].assign(outcome=people["cause"].where(people["years"] <= 10, "alive"))
print(f"{is_lost.sum():,} of {len(people):,} people are dropped")

terms = "age + sex + log(flc)"
dropping = ssanova.polychotomous(f"outcome ~ {terms}", known)
keeping = ssanova.competing_risks(f"cause ~ {terms}", people, time="years", censored="alive")
observed = keeping.calibration(people, bins=1, horizon=10).set_index("class")["observed"]
risks = pd.DataFrame(
    {
        "Aalen-Johansen": observed,
        "competing_risks": keeping.cumulative_incidence(people, 10).mean(),
        "censored dropped": dropping.predict_proba(people)[keeping.classes].mean(),
    }
)
risks.loc["any cause"] = risks.sum()
show(risks)

# %% [markdown]
# Among people who joined too late to be followed for ten years, dropping keeps the dead and
# discards the living, so every risk comes out too high. `competing_risks` counts each person
# for as long as they were seen, and its mean risks are close to the Aalen-Johansen estimates.
