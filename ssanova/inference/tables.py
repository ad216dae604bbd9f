"""The tables by term: tests and shares, and concurvity."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ssanova.algebra import System
from ssanova.arrays import FloatArray
from ssanova.inference.geometry import Geometry
from ssanova.inference.groups import fixed_part
from ssanova.inference.notes import term_notes
from ssanova.inference.posterior import Posterior
from ssanova.inference.significance import p_values
from ssanova.likelihood.estimate import Estimate

_ANOVA = ["edf", "p_value", "importance", "kl_ratio"]


def anova_frame(
    posterior: Posterior,
    terms: list[str],
    mixing: FloatArray | None = None,
    labels: Sequence[Any] = (),
) -> pd.DataFrame:
    """A row a term or, with `mixing` and the `labels` of its functions, a row a term in each."""
    estimate = posterior.estimate
    geometry, of_term = Geometry(estimate), _geometries(estimate)
    edf = _edf(estimate, mixing)
    numbers: list[Any] = [
        [edf[:, estimate.design.term_columns(term)].sum(axis=1) for term in terms],
        [p_values(posterior, term, mixing) for term in terms],
        geometry.importances(terms, mixing),
        [of_term(term).kl_ratio(term, mixing) for term in terms],
    ]
    columns = {name: np.transpose(own).ravel() for name, own in zip(_ANOVA, numbers, strict=True)}
    names = {} if mixing is None else {"class": pd.Index(labels).repeat(len(terms))}
    frame, notes = (
        pd.DataFrame({**names, "term": terms * len(edf), **columns}),
        term_notes(estimate),
    )
    return frame.assign(note=[notes.get(term, "") for term in frame["term"]]) if notes else frame


def concurvity_frame(estimate: Estimate, terms: list[str]) -> pd.DataFrame:
    of_term = _geometries(estimate)
    rows = [(t, *of_term(t).concurvity(t, [other for other in terms if other != t])) for t in terms]
    return pd.DataFrame(rows, columns=["term", "concurvity", "closest", "closest_share"])


def _geometries(estimate: Estimate) -> Callable[[str], Geometry]:
    """A fixed term is measured with the groups as noise, which could else stand in for it."""
    whole, fixed = Geometry(estimate), Geometry(fixed_part(estimate))
    return lambda term: fixed if fixed.estimate.design.of_term(term) else whole


def _edf(estimate: Estimate, mixing: FloatArray | None) -> FloatArray:
    """The diagonal of A⁻¹G in the coordinates of those functions, or summed over them."""
    places = estimate.layout.places
    fitted = estimate.edf[places]
    if mixing is None:
        return np.asarray(fitted.sum(axis=0, keepdims=True))
    if (mixing >= 0).all():  # the logits as fitted, in another order
        return mixing @ fitted
    inverse = System(estimate.hessian, estimate.precision).inverse_blocks(places)
    shrunk = inverse * estimate.precision[places]
    edf = 1 - np.einsum("fa,abj,bf->fj", mixing, shrunk, np.linalg.inv(mixing))
    return np.where(fitted.any(axis=0), edf, 0.0)
