# %% [markdown]
# # Diabetic retinopathy
#
# Two classes, and a test of an interaction. The data are real: 669 people in the Wisconsin
# Epidemiologic Study of Diabetic Retinopathy ([credits](../data/README.md#wesdr)). `ret` is 1 if
# retinopathy had progressed by the first follow-up.

# %%
from showing import save, show

import ssanova

people = ssanova.datasets.wesdr()
labels = {
    "dur": "Duration of diabetes (years)",
    "gly": "Glycosylated haemoglobin (%)",
    "bmi": "Body mass index",
    0: "no progression",
    1: "progression",
}
fit = ssanova.polychotomous("ret ~ dur + gly + bmi + dur:bmi", people)
print(fit)
save(fit.plot(labels=labels), "retinopathy_components")

# %% [markdown]
# The log odds rise in a straight line with glycosylated haemoglobin. They rise with duration in the
# first years, and then fall. Bands widen where the rugs show few people.
#
# ## Is the interaction needed?

# %%
terms = fit.anova()
show(terms)

# %% [markdown]
# No: its test finds nothing, and the fit loses almost nothing without it. Glycosylated haemoglobin
# matters most. So the curves for different body masses have one shape.

# %%
figure = fit.plot_risk("dur", by="bmi", classes=[1], stacked=False, labels=labels)
save(figure, "retinopathy_risk")

# %% [markdown]
# ## A simpler model
#
# Drop the interaction, and write `linear(gly)` to get one odds ratio for each percentage point.
# Intervals after such a choice ignore that the data made it.

# %%
simple = ssanova.polychotomous("ret ~ dur + linear(gly) + bmi", people)
print(f"GACV: {fit.tuning.value:.4f} before, {simple.tuning.value:.4f} after\n")
show(simple.coefficients.dropna(axis="columns", how="all"))

# %% [markdown]
# A curve has no one odds ratio, so compare each duration with five years.

# %%
save(simple.plot_contrast("dur", 5, labels=labels), "retinopathy_odds_ratios")

# %% [markdown]
# Last, the decision: where progression is the likelier outcome, at the median body mass. The
# classes overlap widely, which is why a risk says more here than a class.

# %%
save(simple.plot_boundary("dur", "gly", labels=labels), "retinopathy_boundary")
