"""Simulated people, and a spread of small fits to them: each model, family, kernel and option."""

from functools import partial

import numpy as np
import pandas as pd

from ssanova import competing_risks, msvm, polychotomous, regression


def laplace(s, t):
    return np.exp(-np.abs(s[:, None] - t[None]).sum(axis=2))


KERNELS = {"laplace": laplace}


def simulate(n=300):
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(0.1, 1, (3, n))
    clinic, ward = rng.permutation(n) % 50, rng.permutation(n) % 8
    f = np.sin(6 * a) + b + rng.normal(0, 0.4, 50)[clinic] + rng.normal(0, 0.3, 8)[ward]
    years = rng.exponential(5 * np.exp(-f / 3))
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "sex": rng.choice(["féminin", "male"], n),
            "grade": rng.integers(1, 5, n),
            "size": pd.Categorical.from_codes(rng.integers(0, 3, n), ["S", "M", "L"], ordered=True),
            "when": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, n), unit="D"),
            "lag": pd.to_timedelta(rng.integers(0, 200, n), unit="h"),
            "same": 1,
            "clinic": clinic,
            "ward": ward,
            "street": rng.permutation(n) % 55,
            "area": np.arange(n) % 24,
            "region": np.arange(n) % 4,
            "w": rng.uniform(0.5, 2, n),
            "kind": np.array(["p", "q", "r"])[rng.gumbel([f, -f, 0 * f]).argmax(axis=0)],
            "ill": rng.logistic(f - 0.5) > 0,
            "y": f + rng.normal(0, 0.3, n),
            "events": rng.negative_binomial(4, 4 / (4 + np.exp(f))),
            "wins": rng.binomial(4, 1 / (1 + np.exp(-f))),
            "tries": rng.integers(4, 7, n),
            "cost": rng.gamma(8, np.exp(f / 2) / 8),
            "years": years,
            "entered": years * rng.uniform(-0.5, 0.5, n).clip(0),
        }
    )


def case(model, formula, n=300, **options):
    """Ranks are low, so that the files are small."""
    return lambda: model(formula, simulate(n), **{"rank": 4, **options})


SURVEY = {"weights": "w", "cluster": "area", "strata": "region"}
risks = partial(competing_risks, time="years", censored="r", n_intervals=4)


def risks_with_durations(formula, people, **options):
    people["years"] = pd.to_timedelta((people["years"] * 24).round() + 1, unit="h")
    people["kind"] = people["kind"].where(people["kind"] != "r")
    return risks(formula, people, censored=None, **options)


CASES = {
    "constant": case(regression, "y ~ 1"),
    "default_rank": case(regression, "y ~ a + b + same", rank=None),
    "full_rank": case(regression, "y ~ a", n=25, rank="full"),
    "splines": case(regression, "y ~ piecewise(a) + periodic(b, period=1) + linear(c)"),
    "levels": case(regression, "y ~ a + size + nominal(region) * sex + ordinal(grade) + ill"),
    "dates": case(regression, "y ~ a + when + linear(lag)"),
    "computed": case(regression, "log(cost) ~ a + log(b / c) + I(grade > 2) + offset(c / 2)"),
    "three_way": case(regression, "y ~ a * b * sex"),
    "gaussian_kernel": case(regression, "y ~ gaussian(a, b) + c", n=60),
    "thinplate": case(regression, "y ~ thinplate(a, b) * sex", n=60),
    "own_kernel": case(regression, "y ~ laplace(a) + b", n=60, kernels=KERNELS),
    "select": case(regression, "y ~ a + c + linear(w) + sex", select=True),
    "lambdas": case(regression, "y ~ a * b", lambdas=1e-4),
    "counts": case(regression, "y ~ a + b", counts="grade", criterion="gacv-classic"),
    "weights": case(regression, "y ~ a + sex", weights="w", criterion="cv"),
    "own_criterion": case(regression, "y ~ a", criterion=lambda fit: abs(fit.edf - 4)),
    "binomial": case(regression, "ill ~ a + sex", family="binomial", criterion="rangacv"),
    "trials": case(regression, "wins ~ a + b", family="binomial", trials="tries"),
    "fixed_trials": case(regression, "wins ~ a + random(clinic)", family="binomial", trials=4),
    "poisson": case(regression, "events ~ a + offset(log(w))", family="poisson", cluster="area"),
    "negative_binomial": case(regression, "events ~ a + b", family="negative_binomial"),
    "gamma": case(regression, "cost ~ a + b", family="gamma", criterion="reml"),
    "inverse_gaussian": case(regression, "cost ~ a", family="inverse_gaussian", strata="region"),
    "few_groups": case(regression, "y ~ a + random(ward)"),
    "many_groups": case(regression, "y ~ random(clinic) + a * sex", criterion="reml"),
    "few_and_many_groups": case(regression, "y ~ a + random(clinic) + random(ward)"),
    "twice_many_groups": case(
        regression, "events ~ a + random(street) + random(clinic)", family="poisson"
    ),
    "survey_few_groups": case(regression, "y ~ a + random(ward)", **SURVEY),
    "survey_many_groups": case(regression, "y ~ a + sex + random(clinic)", **SURVEY),
    "tweedie": case(regression, "I(events * c) ~ increasing(b) + a", family="tweedie"),
    "beta_spread": case(regression, "c ~ a", family="beta", link="probit", spread="~ b"),
    "student_t": case(regression, "y ~ a + sex", family="student_t"),
    "ordered": case(polychotomous, "wins ~ a + sex", ordered=True),
    "few_clusters": case(regression, "y ~ a + linear(ward)", cluster="ward"),
    "series_levels": case(regression, "y ~ linear(a) + ar1(c, by=clinic)"),
    "lone_levels": case(regression, "cost ~ nominal(events) + gaussian(a)", family="gamma"),
    "two_classes": case(polychotomous, "ill ~ a * b", priors={False: 0.9, True: 0.1}),
    "classes": case(polychotomous, "kind ~ a * sex + linear(b)", costs={"q": 2}, reference="r"),
    "classes_priors": case(polychotomous, "kind ~ a + size", priors={"p": 0.2, "q": 0.3, "r": 0.5}),
    "classes_offset": case(polychotomous, "kind ~ a + offset(b)", reference="q", counts="grade"),
    "classes_select": case(polychotomous, "kind ~ a + c + sex", select=True),
    "classes_kernel": case(polychotomous, "kind ~ gaussian(a, b, sigma=1)", n=80),
    "classes_survey": case(polychotomous, "kind ~ a + sex", **SURVEY),
    "classes_few_groups": case(polychotomous, "kind ~ a + random(ward)"),
    "classes_many_groups": case(polychotomous, "kind ~ a + sex + random(clinic)"),
    "classes_survey_groups": case(polychotomous, "kind ~ a + random(clinic)", **SURVEY),
    "risks": case(risks, "kind ~ a + sex"),
    "risks_entry": case(risks, "kind ~ a + log(years)", entry="entered", counts="grade"),
    "risks_changing": case(risks, "kind ~ a + a:years"),
    "risks_durations": case(risks_with_durations, "kind ~ a + offset(b)"),
    "risks_survey": case(risks, "kind ~ a", **SURVEY),
    "risks_few_groups": case(risks, "kind ~ a + random(ward)"),
    "risks_many_groups": case(risks, "kind ~ a + random(clinic)"),
    "msvm_support": case(msvm, "kind ~ gaussian(a, b) + ordinal(grade)", n=80, weights="w"),
    "msvm_landmarks": case(msvm, "kind ~ gaussian(a, b, sigma=1)", n=7000, lambdas=1e-3),
    "msvm_splines": case(
        msvm, "kind ~ a * sex + linear(b)", costs={"q": 2}, priors={"p": 0.2, "q": 0.3, "r": 0.5}
    ),
    "msvm_select": case(msvm, "ill ~ a + c + random(ward)", select=True, criterion="cv"),
    "msvm_kernels": case(msvm, "ill ~ thinplate(a, b) + laplace(c)", n=60, kernels=KERNELS),
}
# Of the format, for the cases that the first could not hold.
FIRST_VERSIONS = dict.fromkeys(
    [
        "tweedie",
        "beta_spread",
        "student_t",
        "ordered",
        "few_clusters",
        "series_levels",
        "lone_levels",
    ],
    2,
)
