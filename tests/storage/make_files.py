"""Save a small fit of each model in the current format, for later releases to open.

Run `python -m tests.storage.make_files` when the format's version is raised. The folders of
versions that have been released must stay as they are.
"""

import json
import re
from pathlib import Path
from typing import get_args, get_origin

import numpy as np
import pandas as pd

import ssanova
from ssanova.kernels.closed_forms import UserKernel
from ssanova.models.base import Fit
from ssanova.storage.archive import VERSION
from ssanova.storage.classes import annotations_of, classes_for

FILES = Path(__file__).with_name("files")
CURRENT = FILES / f"format-{VERSION}"


def laplace(s, t):
    return np.exp(-np.abs(s[:, None] - t[None]).sum(axis=2))


KERNELS = {"laplace": laplace}


def simulate(n=200):
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(0.1, 1, (3, n))
    f = np.sin(6 * a) + b
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "c": c,
            "sex": rng.choice(["féminin", "male"], n),
            "grade": rng.integers(1, 5, n),
            "clinic": rng.permutation(n) % 50,
            "w": rng.uniform(0.5, 2, n),
            "kind": np.array(["p", "q", "r"])[rng.gumbel([f, -f, 0 * f]).argmax(axis=0)],
            "y": f + rng.normal(0, 0.3, n),
            "events": rng.negative_binomial(4, 4 / (4 + np.exp(f))),
            "years": rng.exponential(5, n),
        }
    )


def fit_each_model(people):
    """Between them they have every kind of basis."""
    return {
        "polychotomous": ssanova.polychotomous(
            "kind ~ a * sex + linear(b)", people, weights="w", costs={"q": 2}, rank=4
        ),
        "regression": ssanova.regression(
            "events ~ thinplate(a, b) + laplace(c) + random(clinic) + offset(log(w))",
            people,
            family="negative_binomial",
            kernels=KERNELS,
            rank=3,
        ),
        "msvm": ssanova.msvm(
            "kind ~ gaussian(a, b, sigma=1) + ordinal(grade)", people.head(80), lambdas=1e-3
        ),
        "competing_risks": ssanova.competing_risks(
            "kind ~ a + periodic(c, period=1)",
            people,
            time="years",
            censored="r",
            n_intervals=4,
            rank=3,
        ),
    }


def answers(fit, new):
    """The numbers that a saved fit must give, by name."""
    found = {"components": fit.components(new)[["estimate", "se"]].dropna(axis=1)}
    if isinstance(fit, ssanova.CompetingRisksFit):
        found["cumulative_incidence"] = fit.cumulative_incidence(new, 3)
    else:
        found["decision_function"] = fit.decision_function(new)
    if isinstance(fit, ssanova.PolychotomousFit):
        found["predict_proba"] = fit.predict_proba(new)
    return {name: frame.to_numpy(float).tolist() for name, frame in found.items()}


def layout():
    """The fields of every class that a file can hold, with their types."""
    found = {}

    def describe(annotation):
        if get_origin(annotation) is np.ndarray:
            return re.search(r"floating|integer|bool", str(annotation))[0] + " array"
        for kind in classes_for(annotation):
            if kind.__name__ not in found and kind is not UserKernel:
                found[kind.__name__] = own = {}
                own |= {name: describe(each) for name, each in annotations_of(kind).items()}
        if arguments := get_args(annotation):
            container = {"tuple": "tuple", "Mapping": "dict", "dict": "dict"}.get(
                getattr(get_origin(annotation), "__name__", ""), "one of"
            )
            return f"{container}[{', '.join(map(describe, arguments))}]"
        return getattr(annotation, "__name__", str(annotation))

    describe(Fit)
    return found


def main():
    CURRENT.mkdir(parents=True, exist_ok=True)
    people = simulate()
    new = people.head(4).assign(years=3.0).to_dict("list")
    for name, fit in fit_each_model(people).items():
        fit.save(CURRENT / f"{name}.ssanova")
        expected = {"new": new, "answers": answers(fit, new)}
        (CURRENT / f"{name}.json").write_text(json.dumps(expected) + "\n")
    (CURRENT / "layout.json").write_text(json.dumps(layout(), indent=1) + "\n")


if __name__ == "__main__":
    main()
