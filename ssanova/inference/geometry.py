"""How much of the fit each term is, in the metric of the Fisher information."""

from functools import cached_property

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.inference.profiled import Profiled, solve_definite
from ssanova.inference.widening import information
from ssanova.likelihood.estimate import Estimate
from ssanova.likelihood.rows import eliminated

# Of the Hessian's diagonal: projections are unpenalized, but must stay solvable.
_FAINT = 1e-8


class Geometry:
    def __init__(self, estimate: Estimate) -> None:
        self.estimate, self._random = estimate, eliminated(estimate.design)
        self._k, self._n_columns = estimate.coefficients.shape
        diagonal = information(estimate)
        self._faint = _FAINT * (diagonal + diagonal.mean(axis=1, keepdims=True))
        self._faint[:, 0] = 0
        self._constants = np.arange(self._k) * self._n_columns
        indicators = np.equal.outer(np.arange(diagonal.size), self._constants)
        self._of_constants = estimate.hessian @ indicators.astype(np.float64)
        whole = estimate.coefficients.copy()
        whole[:, 0] = 0
        self._whole = whole
        self._of_whole = self._centred(whole)

    def importances(self, terms: list[str], mixing: FloatArray | None = None) -> FloatArray:
        """⟨f_term, f⟩/‖f‖², as (terms, 1) or, with `mixing`, (terms, functions)."""
        functions = [self._whole] if mixing is None else _by_function(self._whole, mixing)
        products = [(function * self._centred(function)).sum(axis=0) for function in functions]
        columns = map(self.estimate.design.term_columns, terms)
        return np.array([[_share(p[own].sum(), p.sum()) for p in products] for own in columns])

    def kl_ratio(self, term: str, mixing: FloatArray | None = None) -> list[float]:
        """KL(fit, its projection without the term) / KL(fit, the constant), after Gu (2004).

        Distances are quadratic about the fit, which is exact for a Gaussian response. The
        denominator moves to the exact distance as the term's part shrinks, where the ratio matters.
        """
        estimate = self.estimate
        quadratic = float(np.vdot(self._whole, self._of_whole))
        exact = 2 * (estimate.constant_loss - estimate.loss - np.vdot(estimate.score, self._whole))
        ratios = []
        for lost in self._unexplained(term, mixing):
            share = min(_share(lost, quadratic), 1.0)
            ratios.append(_share(lost, lost + (1 - share) * (exact if exact > 0 else quadratic)))
        return ratios

    def concurvity(self, term: str, others: list[str]) -> tuple[float, str | None, float]:
        """The share of the term that the others can mimic; the one that mimics most; its share."""
        part = np.zeros_like(self._whole)
        columns = self.estimate.design.term_columns(term)
        part[:, columns] = self._whole[:, columns]
        products = self._centred(part)
        size = float(np.vdot(part, products))
        if not size > 0:
            return np.nan, None, np.nan
        others = [t for t in others if self._whole[:, self.estimate.design.term_columns(t)].any()]
        alone = {other: self._explained(products, other) / size for other in others}
        closest = max(alone, key=alone.__getitem__, default=None)
        together = np.clip(1 - self._unexplained(term, None)[0] / size, 0, 1)
        return float(together), closest, 0.0 if closest is None else min(alone[closest], 1.0)

    @cached_property
    def _profiled(self) -> Profiled:
        """Interactions keep their penalty: freed, their many columns could mimic any term."""
        estimate, precision = self.estimate, self._faint.copy()
        for component in estimate.design.components:
            columns = component.columns
            if len(component.marginals) > 1 or not self._whole[:, columns].any():
                precision[:, columns] += estimate.precision[:, columns]
        return Profiled(estimate.hessian, precision)

    def _centred(self, coefficients: FloatArray) -> FloatArray:
        """Every column's inner product with these functions, less their means."""
        products = self.estimate.hessian @ coefficients.ravel()
        means = np.linalg.solve(self._of_constants[self._constants], products[self._constants])
        return np.asarray(products - self._of_constants @ means).reshape(coefficients.shape)

    def _explained(self, products: FloatArray, term: str) -> float:
        """The squared length of a function's projection on one term."""
        hessian, columns = self.estimate.hessian, self.estimate.design.term_columns(term)
        if self._random and self._random.term == term:
            own = products[:, columns].T[:, :, None]
            return float(np.vdot(own, self._profiled.own @ own))
        places = np.concatenate([self._profiled.places(s) for s in (slice(0, 1), columns)])
        gram = hessian.dense[np.ix_(places, places)]
        gram[np.diag_indices_from(gram)] += hessian.split(self._profiled.precision)[0][places, 0]
        own = hessian.split(products)[0][places, 0]
        return float(own @ solve_definite(gram, own))

    def _unexplained(self, term: str, mixing: FloatArray | None) -> list[float]:
        """The squared distance from the fit to the nearest fit without the term."""
        columns = self.estimate.design.term_columns(term)
        part = self._whole[:, columns]
        if not part.any():
            return [0.0] * (1 if mixing is None else len(mixing))
        if self._random and self._random.term == term:
            return [self._of_groups(part, own) for own in ([None] if mixing is None else mixing)]
        places = self._profiled.places(columns)
        left = self._profiled.adjusted(places)[1]
        if mixing is None:
            return [max(float(part.ravel() @ left @ part.ravel()), 0.0)]
        size = part.shape[1]
        left[np.diag_indices_from(left)] += self._faint[:, columns].ravel()
        inverse = solve_definite(left, np.eye(len(left)))
        own = np.einsum("fa,aibj,fb->fij", mixing, inverse.reshape(-1, size, self._k, size), mixing)
        return [float(f @ solve_definite(v, f)) for f, v in zip(mixing @ part, own, strict=True)]

    def _of_groups(self, part: FloatArray, function: FloatArray | None) -> float:
        hessian, intercepts = self.estimate.hessian, part.T
        if function is not None:  # each group's shortest move that zeroes that function
            moves = self._profiled.own @ function
            intercepts = moves * (intercepts @ function / (moves @ function))[:, None]
        products = np.tensordot(intercepts, hessian.cross, 2)
        size = np.einsum("ga,gab,gb->", intercepts, hessian.groups, intercepts)
        return max(float(size - products @ self._profiled.without_groups.solve(products)), 0.0)


def _by_function(coefficients: FloatArray, mixing: FloatArray) -> list[FloatArray]:
    """The coefficients with all the functions shown but one set to zero."""
    unmixing = np.linalg.inv(mixing).T
    return [np.outer(back, own) for back, own in zip(unmixing, mixing @ coefficients, strict=True)]


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole > 0 else 0.0
