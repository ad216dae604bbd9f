"""Comparisons in one function space: our model, and the R code (see peers.R) of the peer."""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    table: str
    formula: str
    code: str
    options: dict = field(default_factory=dict)  # without a family, the model is `polychotomous`
    # "term component", in the order of the peer's penalties. By default, each smooth main effect.
    penalized: tuple[str, ...] = ()
    unpenalized: tuple[str, ...] = ()  # by the peer, where we would penalize

    @property
    def peer(self):
        return "gss" if "from_gss" in self.code else "mgcv"


def family(name, **options):
    return {"family": name, **options}


def _exponential(s, t):
    return np.exp(-np.abs(s - t.T) / 20)


def _all_knots(*names):
    return " + ".join(f"s({name}, bs = 'cr', k = distinct(d${name}))" for name in names)


def _ssanova(formula, arguments="", units=1, setup=""):
    """gss's exact solution, with every row in its basis."""
    call = f"ssanova({formula}, data = d, id.basis = every, {arguments})".replace(", )", ")")
    return f"{setup}\nfrom_gss({call}, {units})"


GAUSSIAN = family("gaussian")
TRIALS = family("binomial", trials="people")
USER = family("gaussian", kernels={"exponential": _exponential})
SMOOTHER = 30  # as in peers.R

_WEATHER = _all_knots("sbtp", "hmdt")
_WEATHER_UNITS = "c(width(d$sbtp), width(d$hmdt))^3"
_AGE = _all_knots("age")
GEOG = "d$at <- cbind(d$geog.x, d$geog.y)"
SPACE = "d$at <- cbind(d$lon, d$lat, d$logcal)"
PAIR = "d$at <- standardised(d$sbtp, d$dgpg)"
_BELL = "type = list(at = radial(function(r) exp(-r^2 / 2)))"
_EXPONENTIAL = "type = list(sbtp = radial(function(r) exp(-r / 20)))"
PERIOD = "type = list(day = list('per', c(0, 366)))"
GROUPS = "d$fortnight <- factor(d$fortnight)"
WIND = "d$wdsp <- ordered(d$wdsp)"

# mgcv chooses the λs by REML, with a knot at every distinct value.
REML = [
    Case(
        "Gaussian",
        "ozone",
        "log(upo3) ~ sbtp + hmdt",
        f"with_smoother_score(log(upo3) ~ {_WEATHER}, {_WEATHER_UNITS})",
        GAUSSIAN,
    ),
    Case(
        "binomial",
        "wesdr",
        "ret ~ dur + linear(gly)",
        f"with_smoother_score(ret ~ {_all_knots('dur')} + gly, width(d$dur)^3, family = binomial)",
        family("binomial"),
        ("dur smooth",),
    ),
    Case(
        "binomial with trials",
        "life_table",
        "deaths ~ age + sex",
        f"with_smoother_score(cbind(deaths, people - deaths) ~ {_AGE} + sex, width(d$age)^3,"
        " family = binomial)",
        TRIALS,
        ("age smooth",),
    ),
    Case(
        "Poisson",
        "ozone",
        "upo3 ~ sbtp + hmdt",
        f"with_smoother_score(upo3 ~ {_WEATHER}, {_WEATHER_UNITS}, family = poisson)",
        family("poisson", dispersion=1),
    ),
    Case(
        "offset",
        "life_table",
        "deaths ~ age + sex + offset(log(years))",
        f"with_smoother_score(deaths ~ {_AGE} + sex + offset(log(years)), width(d$age)^3,"
        " family = poisson)",
        family("poisson"),
        ("age smooth",),
    ),
    Case(
        "random",
        "ozone",
        "log(upo3) ~ sbtp + random(fortnight)",
        f"{GROUPS}\nwith_smoother_score(log(upo3) ~ {_all_knots('sbtp')}"
        " + s(fortnight, bs = 're'), c(width(d$sbtp)^3, 1))",
        GAUSSIAN,
        ("sbtp smooth", "random(fortnight) random"),
    ),
]

# The same, in families where the two packages approximate the restricted likelihood differently.
NEAR_REML = [
    Case(
        name,
        "ozone",
        "upo3 ~ sbtp + hmdt",
        f"from_mgcv(plain_gam(upo3 ~ {_WEATHER}, family = {theirs}), {_WEATHER_UNITS})",
        family(ours),
    )
    for name, ours, theirs in [
        ("negative binomial", "negative_binomial", "nb()"),
        ("gamma", "gamma", "Gamma('log')"),
        ("inverse Gaussian", "inverse_gaussian", "inverse.gaussian('log')"),
    ]
] + [
    Case(
        "multinomial",
        "causes",
        "cause ~ age + sex",
        f"from_mgcv(plain_gam(list(cause ~ {_AGE} + sex, ~ {_AGE} + sex),"
        " family = multinom(K = 2)), width(d$age)^3)",
        penalized=("age smooth",),
    )
]

# gss chooses the λs by GCV with α = 1.4, which is our default for a Gaussian response.
GCV = [
    Case(
        "cubic",
        "ozone",
        "log(upo3) ~ sbtp + dgpg",
        _ssanova(
            "log(upo3) ~ sbtp + dgpg",
            "type = list(sbtp = on_range('cubic', d$sbtp), dgpg = on_range('cubic', d$dgpg))",
        ),
        GAUSSIAN,
    ),
    Case(
        "linear and nominal",
        "ozone",
        "log(upo3) ~ sbtp + linear(ibht) + nominal(season)",
        _ssanova(
            "log(upo3) ~ sbtp",
            "partial = ~ ibht + early + late, type = list(sbtp = on_range('cubic', d$sbtp))",
            setup="d$early <- +(d$season == 'early'); d$late <- +(d$season == 'late')",
        ),
        GAUSSIAN,
        ("sbtp smooth",),
    ),
    Case(
        "ordinal",
        "ozone",
        "log(upo3) ~ ordinal(wdsp)",
        _ssanova("log(upo3) ~ wdsp", setup=WIND),
        GAUSSIAN,
        ("ordinal(wdsp) ordinal",),
    ),
    Case(
        "periodic",
        "ozone",
        "log(upo3) ~ periodic(day, period=366)",
        _ssanova("log(upo3) ~ day", PERIOD),
        GAUSSIAN,
    ),
    Case(
        "piecewise",
        "ozone",
        "log(upo3) ~ piecewise(dgpg)",
        _ssanova("log(upo3) ~ dgpg", "type = list(dgpg = on_range('linear', d$dgpg))"),
        GAUSSIAN,
    ),
    Case(
        "thin plate, 2 coordinates",
        "lakes",
        "ph ~ thinplate(geog.x, geog.y)",
        _ssanova("ph ~ at", units="width(d$geog.x, d$geog.y)^2", setup=GEOG),
        GAUSSIAN,
    ),
    Case(
        "thin plate, 3 coordinates",
        "lakes",
        "ph ~ thinplate(lon, lat, logcal)",
        _ssanova("ph ~ at", units="width(d$lon, d$lat, d$logcal)", setup=SPACE),
        GAUSSIAN,
    ),
    Case(
        "Gaussian kernel",
        "ozone",
        "log(upo3) ~ gaussian(sbtp, dgpg, sigma=1)",
        _ssanova("log(upo3) ~ at", _BELL, setup=PAIR),
        GAUSSIAN,
    ),
    Case(
        "a user's kernel",
        "ozone",
        "log(upo3) ~ exponential(sbtp)",
        _ssanova("log(upo3) ~ sbtp", _EXPONENTIAL),
        USER,
    ),
]

# In one coordinate gss's thin plate is the cubic spline centred under the data, as ours is.
INTERACTIONS = [
    Case(
        "cubic × cubic",
        "ozone",
        "log(upo3) ~ vsty * wdsp",
        _ssanova(
            "log(upo3) ~ vsty * wdsp",
            "type = 'tp', skip.iter = TRUE",
            "c(a, b, a, b, a * b)",
            "a <- width(d$vsty)^3; b <- width(d$wdsp)^3",
        ),
        GAUSSIAN,
        (
            "vsty smooth",
            "wdsp smooth",
            "vsty:wdsp smooth×linear",
            "vsty:wdsp linear×smooth",
            "vsty:wdsp smooth×smooth",
        ),
        ("vsty:wdsp linear×linear",),
    ),
    Case(
        "cubic × nominal",
        "ozone",
        "log(upo3) ~ sbtp * season",
        _ssanova(
            "log(upo3) ~ sbtp * season",
            "type = list(sbtp = 'tp'), skip.iter = TRUE",
            "c(a, 1, 1, a)",
            "a <- width(d$sbtp)^3",
        ),
        GAUSSIAN,
        (
            "sbtp smooth",
            "season nominal",
            "sbtp:season linear×nominal",
            "sbtp:season smooth×nominal",
        ),
        ("sbtp linear",),
    ),
]

CLASSIC_GACV = Case(
    "two classes",
    "wesdr_third",
    "ret ~ dur + bmi",
    "from_gss(gssanova(ret ~ dur + bmi, 'binomial', data = d, id.basis = every, alpha = 1.4,"
    " type = list(dur = on_range('cubic', d$dur), bmi = on_range('cubic', d$bmi))))",
    {"criterion": "gacv-classic"},
)

MATCHED = [*REML, *NEAR_REML, CLASSIC_GACV, *GCV, *INTERACTIONS]

# These reuse the answers above, with ssanova tuning itself by the peer's criterion.
SAME_CRITERION = [
    *(replace(case, options=case.options | {"criterion": "reml"}) for case in REML + NEAR_REML),
    CLASSIC_GACV,
    *GCV,
]
