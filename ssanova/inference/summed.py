"""Standard errors of quantities that depend on the logits at many points, such as over time."""

from itertools import groupby, product

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.inference.linearised import Linearised
from ssanova.inference.posterior import Posterior
from ssanova.likelihood.estimate import Estimate

_LEAST_BLOCK = 16
_USUAL_PARTS = 4  # the base class sizes its blocks of rows for about this many


class SummedPosterior(Posterior):
    """It forms each row's Jacobian, where the base class would visit every pair of points."""

    def __init__(self, estimate: Estimate, n_parts: int) -> None:
        super().__init__(estimate)
        self.block_rows = max(self.block_rows // max(n_parts // _USUAL_PARTS, 1), _LEAST_BLOCK)

    def standard_errors(self, quantities: Linearised) -> FloatArray:
        (size, n_rows), parts, k = quantities.value.shape, quantities.parts, self.k
        features = np.array([self.dense_design.features(part.values, n_rows) for part in parts])
        slopes = np.array([part.slopes for part in parts]).reshape(len(parts), size * k, n_rows)
        jacobian = np.ascontiguousarray(slopes.T) @ np.ascontiguousarray(
            features.transpose(2, 0, 1)
        )
        jacobian, variance = jacobian.reshape(n_rows, size, k * self.q), np.zeros((n_rows, size))
        if self.random:
            runs = groupby(parts, lambda part: self.group_codes(part.values).tolist())
            people = [(np.array(c, np.intp), np.sum([p.slopes for p in run], 0)) for c, run in runs]
            for codes, own in people:
                jacobian -= (own * (codes >= 0)).transpose(2, 0, 1) @ self.follow[codes]
            for (codes, own), (other_codes, other) in product(people, repeat=2):
                is_shared = (codes == other_codes) & (codes >= 0)
                variance += np.einsum("far,rab,fbr->rf", own * is_shared, self.own[codes], other)
        flat = jacobian.reshape(-1, k * self.q)
        variance += np.einsum("ri,ri->r", flat @ self.covariance, flat).reshape(n_rows, size)
        return np.asarray(np.sqrt(variance.T.clip(0)))
