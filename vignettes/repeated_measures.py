# %% [markdown]
# # Repeated measures
#
# Rows from one person or animal are alike, so they say less than their number suggests. Both
# studies here are real.
#
# ## Sleep: a slope for each person
#
# Eighteen people had their reaction time measured on ten days
# ([credits](../data/README.md#sleepstudy)). From day 2 they had three hours in bed a night. How
# much slower do people get each day? Three models agree on the answer, and differ on its error.

# %%
import pandas as pd
from showing import save, show

import ssanova

people = ssanova.datasets.sleepstudy()
formulas = {
    "independent rows": "Reaction ~ linear(Days)",
    "an intercept each": "Reaction ~ linear(Days) + random(Subject)",
    "a line each": "Reaction ~ linear(Days)*random(Subject)",
}
fits = {name: ssanova.regression(formula, people) for name, formula in formulas.items()}
slopes = pd.DataFrame({name: fit.coefficients.iloc[1] for name, fit in fits.items()}).T
show(slopes[["estimate", "se", "lower", "upper"]].astype(float), "Milliseconds a day", digits=2)

# %% [markdown]
# Intercepts alone give half the right error, because they take everyone to slow at one rate. People
# do not, and so the study has 18 slopes to average, not 180 rows.

# %%
sleep = fits["a line each"]
show(sleep.variances, "Standard deviations", digits=1)
show(sleep.anova()[["term", "edf", "p_value"]])
labels = {"Reaction": "reaction time (ms)"}
save(sleep.plot(labels=labels), "repeated_measures_sleep")

# %% [markdown]
# The panels add up to a person's line: the common slope, their level at the middle of the study,
# and their departure from the common slope.
#
# A forecast for a known person uses their own line. For someone new it is the common line, with an
# interval that allows for how much people differ.

# %%
last_day = pd.DataFrame({"Days": 9, "Subject": [308, 309, "someone new"]})
forecasts = sleep.intervals(last_day, prediction=True).join(last_day, on="row")
show(forecasts[["Subject", "estimate", "lower", "upper"]], "A measurement on day 9", digits=0)

# %% [markdown]
# ## Chicks: a curve for each animal
#
# Fifty chicks on four diets were weighed up to twelve times
# ([credits](../data/README.md#chick_weight)). `Time*random(Chick)` gives each chick its own smooth
# curve about that of its diet. The diets' differences are shrunk toward zero, and REML shrinks them
# less than the default does.

# %%
chicks = ssanova.datasets.chick_weight().astype({"Diet": "category"})
growth = ssanova.regression("weight ~ Time*Diet + Time*random(Chick)", chicks, criterion="reml")
terms = growth.anova().set_index("term")
show(terms[["edf", "p_value"]])

labels = {"weight": "Weight (g)", "Time": "Age (days)"}
on_diet_1 = {"Diet": 1, "Chick": chicks.loc[chicks["Diet"] == 1, "Chick"].unique()}
figure = growth.plot_effect("Time", by="Chick", at=on_diet_1, labels=labels)
save(figure, "repeated_measures_chicks")
save(growth.plot_effect("Time", by="Diet", labels=labels), "repeated_measures_diets")

# %% [markdown]
# Chicks on one diet fan out widely, so the diets' bands are wide at the end. Some chicks were not
# weighed to the end, and their curves are extrapolated from there. The model takes their leaving to
# depend only on the weights already seen.
#
# Here is each diet's gain over diet 1 at 21 days, and the same from intercepts alone.

# %%
intercepts = ssanova.regression("weight ~ Time*Diet + random(Chick)", chicks, criterion="reml")
gains = {}
for name, fit in {"a curve each": growth, "an intercept each": intercepts}.items():
    others, first = (fit.profiles(at={"Time": 21, "Diet": diet}) for diet in ([2, 3, 4], 1))
    gains[name] = fit.contrast(others, first).set_axis(pd.Index([2, 3, 4], name="Diet"))
    show(gains[name][["estimate", "lower", "upper"]], f"Grams over diet 1, with {name}", digits=0)

# %% [markdown]
# Intercepts alone give intervals about half as wide, and make diet 2 look clearly better than
# diet 1. With a curve for each chick, only diets 3 and 4 are.
