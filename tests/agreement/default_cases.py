"""Comparisons in which each package keeps its own basis and criterion."""

from tests.agreement.cases import (
    GAUSSIAN,
    GEOG,
    GROUPS,
    PAIR,
    PERIOD,
    SPACE,
    TRIALS,
    WIND,
    Case,
    family,
)


def _defaults(name, table, formula, options, gss=None, mgcv=None, setup=""):
    """A case for each peer given, with its default basis."""
    calls = {
        "gss": gss and f"from_gss({gss}, data = d))",
        "mgcv": mgcv and f"from_mgcv(reml_gam({mgcv}))",
    }
    if options.get("family") == "negative_binomial":
        calls["gss"] = calls["gss"].replace("from_gss", "from_gss_nbinomial")
    return [
        Case(f"{name} ({peer})", table, formula, f"{setup}\n{call}", options)
        for peer, call in calls.items()
        if call
    ]


def _ozone_defaults(name, ours, gss, mgcv):
    formula = "upo3 ~ sbtp + ibht + dgpg"
    smooths = f"upo3 ~ s(sbtp) + s(ibht) + s(dgpg), family = {mgcv}"
    options = family(ours, dispersion=1) if ours == "poisson" else family(ours)  # as the peers do
    return _defaults(name, "ozone", formula, options, f"gssanova({formula}, '{gss}'", smooths)


def _kernel_defaults(name, terms, gss=None, mgcv=None, setup=""):
    return _defaults(
        name,
        "ozone",
        f"log(upo3) ~ {terms}",
        GAUSSIAN,
        gss and f"ssanova(log(upo3) ~ {gss}",
        mgcv and f"log(upo3) ~ {mgcv}",
        setup,
    )


DEFAULTS = [
    *_kernel_defaults(
        "Gaussian", "sbtp + ibht + dgpg", "sbtp + ibht + dgpg", "s(sbtp) + s(ibht) + s(dgpg)"
    ),
    *_defaults(
        "binomial",
        "wesdr",
        "ret ~ dur + gly + bmi",
        family("binomial"),
        "gssanova(ret ~ dur + gly + bmi, 'binomial'",
        "ret ~ s(dur) + s(gly) + s(bmi), family = binomial",
    ),
    *_defaults(
        "binomial with trials",
        "life_table",
        "deaths ~ age + sex",
        TRIALS,
        "gssanova(cbind(deaths, people - deaths) ~ age + sex, 'binomial'",
        "cbind(deaths, people - deaths) ~ s(age) + sex, family = binomial",
    ),
    *_ozone_defaults("Poisson", "poisson", "poisson", "poisson"),
    *_ozone_defaults("negative binomial", "negative_binomial", "nbinomial", "nb()"),
    *_ozone_defaults("gamma", "gamma", "Gamma", "Gamma('log')"),
    *_ozone_defaults(
        "inverse Gaussian", "inverse_gaussian", "inverse.gaussian", "inverse.gaussian('log')"
    ),
    *_defaults(
        "multinomial",
        "causes",
        "cause ~ age + log(kappa) + sex",
        {},
        mgcv="list(cause ~ s(age) + s(log(kappa)) + sex, ~ s(age) + s(log(kappa)) + sex),"
        " family = multinom(K = 2)",
    ),
    *_defaults(
        "offset",
        "life_table",
        "deaths ~ age + sex + offset(log(years))",
        family("poisson"),
        mgcv="deaths ~ s(age) + sex + offset(log(years)), family = poisson",
    ),
    *_kernel_defaults(
        "linear and nominal",
        "sbtp + linear(ibht) + nominal(month)",
        "sbtp + month, partial = ~ ibht",
        "s(sbtp) + ibht + month",
        "d$month <- factor(d$month)",
    ),
    *_kernel_defaults("ordinal", "sbtp + ordinal(wdsp)", "sbtp + wdsp", setup=WIND),
    *_kernel_defaults(
        "periodic",
        "sbtp + periodic(day, period=366)",
        f"sbtp + day, {PERIOD}",
        "s(sbtp) + s(day, bs = 'cc'), knots = list(day = c(0, 366))",
    ),
    *_kernel_defaults(
        "piecewise", "sbtp + piecewise(dgpg)", "sbtp + dgpg, type = list(dgpg = 'linear')"
    ),
    *_defaults(
        "thin plate, 2 coordinates",
        "lakes",
        "ph ~ logcal + thinplate(geog.x, geog.y)",
        GAUSSIAN,
        "ssanova(ph ~ logcal + at",
        "ph ~ s(logcal) + s(geog.x, geog.y)",
        GEOG,
    ),
    *_defaults(
        "thin plate, 3 coordinates",
        "lakes",
        "ph ~ thinplate(lon, lat, logcal)",
        GAUSSIAN,
        "ssanova(ph ~ at",
        "ph ~ s(lon, lat, logcal, m = 2)",
        SPACE,
    ),
    *_kernel_defaults("Gaussian kernel, σ tuned", "gaussian(sbtp, dgpg)", "at", setup=PAIR),
    *_kernel_defaults(
        "random",
        "sbtp + random(fortnight)",
        mgcv="s(sbtp) + s(fortnight, bs = 're')",
        setup=GROUPS,
    ),
    *_kernel_defaults(
        "cubic × cubic", "sbtp * dgpg", "sbtp * dgpg", "s(sbtp) + s(dgpg) + ti(sbtp, dgpg)"
    ),
    *_kernel_defaults("cubic × nominal", "sbtp * season", "sbtp * season"),
]
