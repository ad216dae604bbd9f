# %% [markdown]
# # Soft and hard classification
#
# A soft classifier estimates each class's probability. A hard one estimates only which class to
# choose. Penalized likelihood is the first kind and the support vector machine (SVM) the second,
# and they differ in little but their loss. All data here are simulated.
#
# ## The Bayes rule
#
# Let p(t) be the probability of class A at t, c_A the cost of calling a B an A, and c_B the cost of
# the opposite error. Expected cost is least if we say A wherever p/(1 − p) > c_A/c_B: that is,
# where A's density times its prior and c_B exceeds B's times its prior and c_A. So the threshold
# moves away from a class that is common or costly to miss.

# %%
import numpy as np
import pandas as pd
from scipy.stats import norm
from showing import COLOURS, panels, save, show

import ssanova

densities = {"A": norm(-1), "B": norm(1)}
settings = {  # priors, and the cost of missing each class
    "Equal priors and costs": ({"A": 0.5, "B": 0.5}, {"A": 1, "B": 1}),
    "A is 80% of the population": ({"A": 0.8, "B": 0.2}, {"A": 1, "B": 1}),
    "Missing a B costs 4": ({"A": 0.5, "B": 0.5}, {"A": 1, "B": 4}),
}
t = np.linspace(-4, 4, 801)
bayes = {}
figure, axes = panels(list(settings), "t", "Prior × cost × density")
for ax, (name, (priors, costs)) in zip(axes, settings.items(), strict=True):
    stakes = {c: priors[c] * costs[c] * density.pdf(t) for c, density in densities.items()}
    bayes[name] = t[np.argmax(stakes["B"] >= stakes["A"])]
    for (label, stake), colour in zip(stakes.items(), COLOURS, strict=False):
        ax.plot(t, stake, color=colour, label=label)
    ax.fill_between(t, np.minimum(*stakes.values()), color="0.85", label="least cost")
    ax.axvline(bayes[name], color="0.2", linestyle="--", linewidth=1, label="threshold")
axes[0].legend(loc="upper left", frameon=False, fontsize=8)
save(figure, "classification_bayes_rule")

# %% [markdown]
# Both classifiers take `priors` and `costs`. From one balanced sample they find all three
# thresholds.

# %%
random = np.random.default_rng(0)
draws = {label: density.rvs(1000, random) for label, density in densities.items()}
sample = pd.DataFrame(draws).melt(var_name="kind", value_name="t")
middle = np.linspace(-2, 2, 401)
thresholds = pd.DataFrame({"Bayes": bayes})
for name, (priors, costs) in settings.items():
    for model in (ssanova.polychotomous, ssanova.msvm):
        fit = model("kind ~ linear(t)", sample, priors=priors, costs=costs)
        thresholds.loc[name, model.__name__] = middle[np.argmax(fit.predict({"t": middle}) == "B")]
show(thresholds, "Thresholds", digits=2)

# %% [markdown]
# ## Three losses
#
# Code the classes y = ±1, and classify by the sign of f. A row is wrong when τ = yf is negative.
# The count of errors is too jagged to minimise, so each method minimises a convex bound on it. The
# hinge ignores rows with τ > 1, while the likelihood's loss heeds every row.

# %%
tau = np.linspace(-2.5, 2.5, 1001)
losses = {
    "error count": tau <= 0,
    "likelihood, log₂(1 + exp(−τ))": np.log2(1 + np.exp(-tau)),
    "hinge, (1 − τ)₊": np.maximum(1 - tau, 0),
}
figure, [ax] = panels([""], "τ = yf", "Loss")
for (name, loss), colour in zip(losses.items(), ["0.2", *COLOURS], strict=False):
    ax.plot(tau, loss, color=colour, label=name)
ax.legend(frameon=False, fontsize=8)
save(figure, "classification_losses")

# %% [markdown]
# ## Likelihood against SVM
#
# The likelihood's loss is least in expectation at the log odds, and the hinge at sign(2p − 1). Draw
# one label at each of 300 points, with p(t) = 0.4 sin(0.4πt) + 0.5, and give both methods a
# Gaussian kernel.

# %%
t = np.linspace(-2, 2, 300)
p = 0.4 * np.sin(0.4 * np.pi * t) + 0.5
data = pd.DataFrame({"t": t, "y": np.where(random.random(len(t)) < p, 1, -1)})

soft = ssanova.polychotomous("y ~ gaussian(t)", data)
hard = ssanova.msvm("y ~ gaussian(t)", data)
estimates = {
    "likelihood, 2p̂ − 1": 2 * soft.predict_proba(data)[1] - 1,
    "SVM, f": hard.decision_function(data)[1],
}
targets = {"2p − 1": 2 * p - 1, "sign(2p − 1)": np.sign(2 * p - 1)}

figure, [ax] = panels([""], "t", "Estimate or target")
ax.plot(t, 1.3 * data["y"], "|", color="0.5", markersize=5, label="y (offset)")
for estimate, target, colour in zip(estimates, targets, COLOURS, strict=False):
    ax.plot(t, estimates[estimate], color=colour, label=estimate)
    ax.plot(t, targets[target], color=colour, linestyle="--", linewidth=1, label=target)
ax.legend(loc=(0.02, 0.53), frameon=False, fontsize=8)
save(figure, "classification_likelihood_and_svm")

# %% [markdown]
# Here is each estimate's mean distance from each target, and the expected error of its sign.

# %%
distances = pd.DataFrame(
    {
        target: {name: np.abs(f - values).mean() for name, f in estimates.items()}
        for target, values in targets.items()
    }
)
errors = {name: np.where(f > 0, 1 - p, p).mean() for name, f in estimates.items()}
show(distances.assign(error=errors), "Mean distance from each target, and error")
print(f"Bayes error: {np.minimum(p, 1 - p).mean():.3f}")

# %% [markdown]
# Each lies nearer its own target, and both classify almost as well as the Bayes rule. The SVM stays
# near ±1 over a wide range of p, so its score is no probability. It rounds off the step, too:
# theory reaches the sign only as n grows and λ and σ shrink, and a machine tuned for error needs no
# more than to cross zero in the right place.
#
# Use `polychotomous` when you need risks, or may change the costs later. Use `msvm` when you need
# only the decision.
