# %% [markdown]
# # Three classes
#
# The multicategory SVM (MSVM) of Lee, Lin and Wahba fits one function to each class, all at once.
# This vignette tunes it three ways on simulated data, and compares it with the usual alternative: a
# two-class machine for each class against the rest.
#
# ## The truth
#
# x is uniform on (0, 1), p₁ = 0.97 exp(−3x), p₃ = exp(−2.5(x − 1.2)²), and class 2 takes the rest.
# The MSVM's target is 1 for the likeliest class and −½ for the others. One-vs-rest aims at sign(2p
# − 1), which in the shaded stretches is −1 for every class and so chooses none.

# %%
import warnings

import numpy as np
import pandas as pd
from showing import COLOURS, panels, save, show

import ssanova

classes = [1, 2, 3]


def probabilities(x):
    first, third = 0.97 * np.exp(-3 * x), np.exp(-2.5 * (x - 1.2) ** 2)
    return np.column_stack([first, 1 - first - third, third])


def simulate(seed, n=200):
    random = np.random.default_rng(seed)
    x = random.random(n)
    return pd.DataFrame({"x": x, "y": 1 + random.multinomial(1, probabilities(x)).argmax(axis=1)})


x = np.linspace(0, 1, 1001)
truth = probabilities(x)
target = np.where(truth == truth.max(axis=1, keepdims=True), 1, -0.5)
no_majority = truth.max(axis=1) < 0.5


def draw(curves, ylabel):
    figure, axes = panels(list(curves), "x", ylabel)
    for ax, values in zip(axes, curves.values(), strict=True):
        shade = {"transform": ax.get_xaxis_transform(), "color": "0.92", "linewidth": 0}
        ax.fill_between(x, 0, 1, where=no_majority, label="no majority", **shade)
        for label, curve, colour in zip(classes, values.T, COLOURS, strict=False):
            ax.plot(x, curve, color=colour, label=f"class {label}")
    handles, names = axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    return figure


save(draw({"Probabilities": truth, "The MSVM's targets": target}, "Value"), "three_classes_truth")

# %% [markdown]
# ## Three tunings, and one-vs-rest
#
# With the truth known, a classifier's error is an integral and needs no test set. `criterion` takes
# any function of a fit, so that error can itself choose λ and σ, as no real analysis could. The
# practical choices are five-fold cross-validation and GACV, the default. Each one-vs-rest machine
# is tuned by its own GACV, and the highest score wins.

# %%
warnings.filterwarnings("ignore", "predicting outside")  # no sample reaches 0 and 1


def scores(fit):
    return fit.decision_function({"x": x}).to_numpy()


def error(values):
    return 1 - truth[np.arange(len(x)), values.argmax(axis=1)].mean()


def fit_all(data):
    criteria = {"truth": lambda fit: error(scores(fit)), "5-fold CV": "cv", "GACV": "gacv"}
    curves = {
        f"MSVM by {name}": scores(ssanova.msvm("y ~ gaussian(x)", data, criterion=criterion))
        for name, criterion in criteria.items()
    }
    rivals = [ssanova.msvm("y ~ gaussian(x)", data.assign(y=data["y"] == c)) for c in classes]
    return curves | {"One-vs-rest": np.column_stack([scores(fit)[:, 1] for fit in rivals])}


runs = [fit_all(simulate(seed)) for seed in range(10)]
save(draw(runs[0], "Score"), "three_classes_fits")

# %% [markdown]
# The figure shows the first sample. The MSVM's curves sum to zero. None has the sharp steps of its
# target, since tuning for error asks only that the right curve be on top. One-vs-rest's machine for
# class 2, which hardly ever has a majority, has little reason to rise from −1.
#
# One sample of 200 cannot rank methods this close, so here are the errors on ten.

# %%
errors = pd.DataFrame([{name: error(values) for name, values in run.items()} for run in runs])
show(errors.agg(["mean", "sem", "min", "max"]).T.assign(first=errors.iloc[0]), "Errors")
gain = errors["One-vs-rest"] - errors["MSVM by GACV"]
print(f"Bayes error: {error(truth):.3f}")
print(f"One-vs-rest minus MSVM by GACV: {gain.mean():+.3f}, standard error {gain.sem():.3f}")

# %% [markdown]
# No method can beat the Bayes error, and tuning by the truth comes close to it. Cross-validation
# and GACV pay a little more for not knowing the truth, and neither is clearly the better.
#
# Theory favours the MSVM, which tends to the Bayes rule where one-vs-rest need not. At this size
# its advantage is modest: the methods' means differ by less than one method's errors vary from
# sample to sample, so a single sample can show a wide gap or none.
