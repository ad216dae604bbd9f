# %% [markdown]
# # Clouds, then Landsat
#
# A satellite's radiometer sees clear sky, water cloud or ice cloud. The first half of this vignette
# imitates the MODIS cloud study of Lee, Wahba and Ackerman (2004). **Its profiles are simulated**
# ([how](../docs/datasets.md#the-simulated-clouds)), so its error rates cannot be compared with that
# study's. The second half takes the same steps on real Landsat pixels.
#
# ## The profiles
#
# Each has seven reflectances and five brightness temperatures. Here are ten of each class.

# %%
import warnings

import pandas as pd
from showing import COLOURS, panels, save, show

import ssanova

warnings.filterwarnings("ignore", "predicting outside")  # a few test rows always do
train, test = (ssanova.datasets.simulated_clouds(split) for split in ("train", "test"))
skies = list(train["sky"].cat.categories)
for prefix, quantity in {"R": "Reflectance", "BT": "Brightness temperature (K)"}.items():
    figure, axes = panels(skies, "MODIS channel", quantity)
    for ax, sky, colour in zip(axes, skies, COLOURS, strict=False):
        profiles = train[train["sky"] == sky].filter(regex=f"^{prefix}").head(10)
        ax.plot(profiles.T, color=colour, marker="o", markersize=2, linewidth=0.8)
    save(figure, f"clouds_profiles_{prefix.lower()}")

# %% [markdown]
# Clouds are mostly brighter and colder than the sea. Ice absorbs more than water in channel 6, so a
# ratio of channels helps to tell the phases apart. A formula can compute such composites.

# %%
composites = ssanova.msvm("sky ~ gaussian(R2, log10(R5/R6), BT31, I(BT32 - BT29))", train)
save(composites.plot_pairs(labels={"I(BT32 - BT29)": "BT32 − BT29"}), "clouds_pairs")

# %% [markdown]
# ## Boundaries in two variables

# %%
formula = "sky ~ gaussian(R2, log10(R5/R6))"
equal = ssanova.msvm(formula, train)
print(equal, end="\n\n")

# %% [markdown]
# Suppose that it is four times as bad to call a clear sky cloudy as to make any other error. The
# cost enters the machine's loss, and its tuning too. The points are the test profiles.

# %%
costly = ssanova.msvm(formula, train, costs={"clear": 4})
for name, fit, title in [("equal", equal, "Equal costs"), ("costly", costly, "Clear sky costs 4")]:
    save(fit.plot_boundary("R2", "log10(R5/R6)", data=test), f"clouds_{name}", title)

# %% [markdown]
# The clear region grows. Fewer clear skies are missed, and more clouds are called clear. Where
# there are no points, the regions mean nothing.


# %%
def report(fits, test, response, dear):
    """Test errors, and the mean cost if an error on the class `dear` costs 4."""
    rows = {}
    for name, fit in fits.items():
        predicted, is_dear = fit.predict(test), test[response] == dear
        is_wrong = predicted != test[response]
        rows[name] = {
            "error": is_wrong.mean(),
            "missed": is_wrong[is_dear].mean(),
            "false alarms": (predicted == dear)[~is_dear].mean(),
            "cost": (is_wrong * (1 + 3 * is_dear)).mean(),
        }
    return pd.DataFrame(rows).T


fits = {"two variables": equal, "two variables, cost 4": costly, "four variables": composites}
fits["all 12 channels"] = ssanova.msvm("sky ~ gaussian(.)", train)
cloud_results = report(fits, test, "sky", "clear")
show(cloud_results, "Simulated test profiles; the misses and false alarms are of clear sky")

# %% [markdown]
# Two variables make a picture, but the thermal channels are needed for the best classifier.
#
# ## Real pixels
#
# The Statlog Landsat table ([credits](../data/README.md#landsat)) has four spectral bands at each
# pixel of a 3×3 square, and the land cover of its centre. We draw two bands of the centre pixel,
# from every fourth training row. Damp grey soil lies between the two other grey soils and is often
# missed, so it gets the cost of 4.

# %%
train, test = (ssanova.datasets.landsat(split) for split in ("train", "test"))
formula, dear = "classes ~ gaussian(x.17, x.20)", "damp grey soil"
equal = ssanova.msvm(formula, train[::4])
costly = ssanova.msvm(formula, train[::4], costs={dear: 4})
labels = {"x.17": "Centre pixel, band 1", "x.20": "Centre pixel, band 4"}
for name, fit, title in [("equal", equal, "Equal costs"), ("costly", costly, f"{dear} costs 4")]:
    figure = fit.plot_boundary("x.17", "x.20", data=test[::2], labels=labels)
    save(figure, f"clouds_landsat_{name}", title.capitalize())

# %% [markdown]
# The full classifier takes all 36 values and all the training rows, and tunes itself.

# %%
full = ssanova.msvm("classes ~ gaussian(.)", train)
fits = {"two bands": equal, "two bands, cost 4": costly, "all 36 values": full}
landsat_results = report(fits, test, "classes", dear)
show(landsat_results, f"Landsat test pixels; the misses and false alarms are of {dear}")
predicted = full.predict(test).rename("predicted")
show(pd.crosstab(test["classes"].rename("true"), predicted))

# %% [markdown]
# As with the clouds, the cost trades misses for false alarms, and more variables cut the error.
# Most of the errors that remain confuse one grey soil with another. Training and test pixels come
# from one image, so expect more errors on another.
