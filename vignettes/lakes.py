# %% [markdown]
# # Lake acidity
#
# A map from a thin-plate spline. The data are real: the pH and calcium of 112 lakes in the Blue
# Ridge, from the Eastern Lake Survey of 1984 ([credits](../data/README.md#lake_acidity)).
#
# `thinplate` smooths alike in every direction, so its coordinates need one unit. A degree of
# longitude is shorter here than one of latitude: convert both to kilometres.

# %%
import numpy as np
from showing import save, show

import ssanova

lakes = ssanova.datasets.lake_acidity()
centre, km_a_degree = lakes[["lon", "lat"]].mean(), 111.2
lakes["east"] = km_a_degree * (lakes["lon"] - centre["lon"]) * np.cos(np.radians(centre["lat"]))
lakes["north"] = km_a_degree * (lakes["lat"] - centre["lat"])
labels = {
    "ph": "pH",
    "cal": "Calcium",
    "log(cal)": "Log calcium",
    "east": "East (km)",
    "north": "North (km)",
}

full = ssanova.regression("ph ~ log(cal) * thinplate(east, north)", lakes)
terms = full.anova()[["term", "edf", "p_value", "importance"]]
show(terms)

# %% [markdown]
# Calcium and place both matter. There is no sign that calcium's effect differs from place to place,
# so drop the interaction.

# %%
fit = ssanova.regression("ph ~ log(cal) + thinplate(east, north)", lakes)
print(fit)
save(fit.plot(labels=labels), "lakes_components")

# %% [markdown]
# pH rises about linearly with the logarithm of calcium. For a given calcium, it is highest in the
# south.
#
# ## The map
#
# This is the pH expected of a lake with the median calcium. The dots are the lakes, and the map is
# white far from them.

# %%
figure = fit.plot_surface("east", "north", labels=labels)
figure.axes[0].scatter(lakes["east"], lakes["north"], s=10, c="white", edgecolors="0.1", lw=0.6)
save(figure, "lakes_map")

# %% [markdown]
# A map needs its uncertainty. These are the lakes' sites with the lowest and the highest expected
# pH, at that same calcium, with 95% intervals. Being picked as extremes, they overstate the range a
# little.

# %%
sites = fit.intervals(lakes.assign(cal=lakes["cal"].median())).join(lakes, on="row")
extremes = sites.sort_values("estimate").iloc[[0, -1]]
show(extremes[["east", "north", "estimate", "lower", "upper"]], "Lowest and highest pH", digits=2)

# %% [markdown]
# ## Checks

# %%
save(fit.plot_residuals(labels=labels), "lakes_residuals")
residuals = fit.residuals()["quantile"]
largest = lakes.assign(residual=residuals).nlargest(2, "residual")
show(largest[["ph", "cal", "residual"]], "Largest residuals", digits=2)

# %% [markdown]
# One lake is far more alkaline than its calcium and place explain. It widens every interval, and
# deserves a second look before the map is published.
