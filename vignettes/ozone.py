# %% [markdown]
# # Ozone
#
# A regression with a periodic term, interactions and term selection. The data are real: ozone and
# weather in the Los Angeles basin on 330 days of 1976 ([credits](../data/README.md#ozone)).
#
# ## The season
#
# `periodic` joins the year's end to its start, in level and in slope. 1976 had 366 days.

# %%
import warnings

import numpy as np
import pandas as pd
from showing import save, show

import ssanova

days = ssanova.datasets.ozone()
labels = {
    "log10(upo3)": "log₁₀ ozone",
    "day": "Day of the year",
    "sbtp": "Temperature",
    "ibht": "Inversion height (ft)",
    "dgpg": "Pressure gradient",
    "vsty": "Visibility (miles)",
}
season = "periodic(day, period=366)"
seasonal = ssanova.regression(f"log10(upo3) ~ {season}", days)
figure = seasonal.plot_effect("day", prediction=True, labels=labels)
figure.axes[0].plot(days["day"], np.log10(days["upo3"]), ".", color="0.3", markersize=3)
figure.axes[0].set_ylim(bottom=-0.15)  # room for the lowest days
save(figure, "ozone_season")

# %% [markdown]
# The dark band is for the mean, and the pale one for a single day.
#
# ## Which weather matters?
#
# Offer all eight measurements. With `select=True`, a term that does not pay its way shrinks to
# nothing.

# %%
additive = ssanova.regression(f"log10(upo3) ~ . - day + {season}", days, select=True)
print("Dropped:", ", ".join(additive.dropped_terms) or "nothing", end="\n\n")
main_effects = additive.anova().merge(additive.concurvity()[["term", "concurvity"]])
show(main_effects[~main_effects["term"].isin(additive.dropped_terms)])

# %% [markdown]
# Concurvity is high: the other terms can mimic most of the temperature's. Which of such near-copies
# survives is partly chance, so a dropped variable is redundant, and need not be unrelated to ozone.
#
# ## Interactions
#
# Take four measurements of different kinds, and offer every pair of them.

# %%
formula = f"log10(upo3) ~ (sbtp + ibht + dgpg + vsty)**2 + {season}"
fit = ssanova.regression(formula, days, select=True)
print("Dropped:", ", ".join(fit.dropped_terms) or "nothing")
kept = [term for term in fit.anova()["term"] if term not in fit.dropped_terms]
save(fit.plot(kept, labels=labels), "ozone_components")

# %% [markdown]
# Most pairs are dropped. Ozone is higher on warm days, and lower when the inversion is high or the
# air is clear. To see what each step is worth, predict each fifth of the weeks from the others,
# tuning and selecting afresh each time.

# %%
warnings.filterwarnings("ignore", "predicting outside")  # some fold holds each extreme
folds = days["day"] // 7 % 5
errors = {}
models = {"season": seasonal, "eight main effects": additive, "four, with pairs": fit}
for name, model in models.items():
    predicted = pd.concat(
        ssanova.regression(model.formula, days[folds != k], select=True).predict(days[folds == k])
        for k in range(5)
    )
    errors[name] = np.sqrt(np.mean((np.log10(days["upo3"]) - predicted) ** 2))
show(pd.DataFrame({"root mean squared error": errors}), "Cross-validation")

# %% [markdown]
# The weather adds much to the season. The two weather models predict about equally well.
#
# ## Checks

# %%
save(fit.plot_residuals(labels=labels), "ozone_residuals")
residuals = fit.residuals()["quantile"].set_axis(days["day"]).reindex(range(1, 367))
print(f"Correlation of residuals on consecutive days: {residuals.autocorr():.2f}")

# %% [markdown]
# The stripes arise because ozone is recorded in whole numbers. Residuals spread more where ozone is
# low, so one variance for all days is an approximation. The model takes days to be independent; a
# positive correlation makes its intervals and p-values somewhat too sure.
