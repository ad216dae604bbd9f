"""Finds the few axes along which the loss is far from quadratic, and tabulates it along them.

A level with under four events is one, and so is the steepness of a boundary that separates the
classes. Each is a move of the unpenalized coefficients that shifts as few rows as it can. They are
orthogonal in the information, so the loss is about the sum of theirs and a quadratic in the rest.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import eigh, null_space, polar

from ssanova.arrays import BoolArray, FloatArray
from ssanova.deferred import Deferred, known
from ssanova.design import Description
from ssanova.design.plan import LINES
from ssanova.design.thresholds import at_threshold
from ssanova.inference.hypotheses.ratio_tests import SandwichAt, ratio_tests, tests_of_small_levels
from ssanova.inference.uncertainty.adjusted_terms import fit_beside
from ssanova.inference.uncertainty.aliasing import free_columns, without_ridge
from ssanova.inference.uncertainty.axis_sums import AxisSums
from ssanova.likelihood.estimate import Estimate, ThinAxes
from ssanova.likelihood.newton import newton
from ssanova.losses import Loss
from ssanova.threads import single_threaded_blas

# Of a logit. With more than 3½ events' information, Wald's limits cover as well as the profile's.
_THIN_VARIANCE = 1 / 3.5
_HELD = 0.3  # standard errors by which the ridge may hold the fit back unnoticed
# A fit is steep if it gains this many times what the quadratic foresees. A logistic curve does so
# at a slope of about 6 for each standard deviation.
_MISSED = 8.0
_MOST_AXES, _FEWEST_AXES = 1024, 8  # the first is for one function; the work grows as their square
_MISSED_IF_SHRUNK = 3.0  # a prior stops the slope sooner, and there is no GLM's table to agree with
_FIRST_ROTATIONS = 3  # enough to show whether any axis is thin
_MOST_ROTATIONS, _SETTLED = 8, 1e-5  # each is a pass; the second is 1 less the cosine of its turn
_FIRST_STEPS = np.array([-256, -32, -8, -4, -2, -1, 0, 1, 2, 4, 8, 32, 256.0])  # in typical moves
_N_FAR, _NO_RISE = 3, 0.1  # a loss that is least at one of so many outer steps has no minimum
_ROOTS = np.array([0.7, 1.4, 2, 3, 5, 10, 25])  # of the deviance, where further steps are aimed
_IN_NUMBERS = 0.1  # an axis with less of its squared length in numbers is one of levels
_VANISHED = 1e-2  # of the information that the ridge kept
_MOST_WORK = 1e8  # terms × coefficients² × (rows + coefficients), for refits short of separation
_MOST_WORK_BY_CLASS = 1e10  # that times the functions: a few seconds
_REFINEMENTS = 2  # passes that add steps to the table, aimed at those roots


@dataclass(frozen=True)
class _FreePart:
    """What the Hessian alone says of the unpenalized coefficients."""

    information: FloatArray
    inverse: FloatArray
    blocks: FloatArray  # each function's covariance
    pull: FloatArray  # of the ridge
    is_held: bool
    may_be_thin: bool


def thin_axes(
    loss: Loss, fitted: Estimate, description: Description, sandwich_at: SandwichAt | None
) -> Deferred[ThinAxes | None]:
    """None where the information is ample. Rows in memory are kept, and read when it is wanted."""
    if not fitted.family.can_separate:
        return known(None)
    estimate = fitted
    if fitted.serial:  # correlation takes information, but leaves the loss no less quadratic
        estimate = replace(fitted, hessian=loss.expand(fitted.coefficients).hessian)
    free = _free_part(estimate, description)
    if not (free.may_be_thin or _may_be_steep(estimate)):
        return known(None)
    if not loss.data.source.in_memory:
        return known(_found(loss, estimate, description, free, sandwich_at, fitted))
    loss = loss.detached()
    description = replace(description, source=loss.data.source)
    return Deferred(partial(_found, loss, estimate, description, free, sandwich_at, fitted))


@single_threaded_blas()
def _found(
    loss: Loss,
    estimate: Estimate,
    description: Description,
    free: _FreePart,
    sandwich_at: SandwichAt | None,
    fitted: Estimate,
) -> ThinAxes | None:
    rows = AxisSums(loss, estimate)
    axes = _unpenalized_axes(rows, estimate, free)
    found = _tabulated(rows, np.vstack([axes, _steepness(rows, estimate, axes)]))
    in_numbers = ~_are_levels(found.directions, estimate, description)
    if not (_separates(found) & in_numbers).any():
        whole = _whole_fit(rows, estimate)
        if len(whole) and not (
            _separates(found).any() and _are_levels(whole, estimate, description)
        ):
            found = _tabulated(rows, whole)
        elif len(axes) > 1 and in_numbers.any():
            found = _with_hidden_separation(loss, rows, estimate, free, found)
        in_numbers = ~_are_levels(found.directions, estimate, description)
    is_plain = not (sandwich_at or fitted.groups or fitted.serial) and _is_small(estimate)
    if (in_numbers & (_separates(found) | is_plain)).any():
        k = estimate.layout.n_functions
        by_class = k > 1 and k * _work(estimate) <= _MOST_WORK_BY_CLASS
        found = replace(found, p_values=ratio_tests(loss, estimate, sandwich_at, fitted, by_class))
    elif len(found.directions) and not fitted.serial:
        found = replace(found, p_values=tests_of_small_levels(loss, estimate, sandwich_at))
    # A survey keeps its usual limits for a number's far rows, as other software does.
    is_kept = _separates(found) | ~in_numbers | (sandwich_at is None)
    axes = found.directions[is_kept]
    own, left = (np.sum(axes @ each.hessian.dense * axes, axis=1) for each in (estimate, fitted))
    share = (left / own.clip(1e-300)).clip(max=1)[:, None] if fitted.serial else 1.0
    table = found.steps[is_kept], found.losses[is_kept] * share, found.slopes[is_kept] * share
    return ThinAxes(axes, *table, found.p_values) if len(axes) else None


def _separates(axes: ThinAxes) -> BoolArray:
    return np.asarray(axes.is_open.any(axis=1))


def _is_small(estimate: Estimate) -> bool:
    return _work(estimate) <= _MOST_WORK


def _work(estimate: Estimate) -> float:
    n_terms, size = len({c.term for c in estimate.design.components}), estimate.layout.size
    return n_terms * size**2 * (estimate.n + size)


def _with_hidden_separation(
    loss: Loss, rows: AxisSums, estimate: Estimate, free: _FreePart, found: ThinAxes
) -> ThinAxes:
    """Among many thin axes, rotation finds only roughly one that separates some of the rows.

    Without the ridge those rows run off, and the axis is where the information has vanished.
    """
    flat = estimate.layout.places[:, free_columns(estimate.design)].ravel()
    precision = without_ridge(estimate, without_ridge(estimate))
    freed = newton(loss, precision, estimate.coefficients, _VANISHED**2).expansion
    left = free.information + freed.hessian.among(flat) - estimate.hessian.among(flat)
    shares, vectors = eigh(left, free.information)
    if not (is_gone := shares < _VANISHED).any():
        return found
    gone = np.zeros((np.count_nonzero(is_gone), estimate.layout.n_dense))
    gone[:, flat] = vectors[:, is_gone].T
    own = _tabulated(rows, _rotated(rows, _jostled(gone), _MOST_ROTATIONS))
    opened = own.directions[_separates(own)]
    if not len(opened):  # it takes them together, in the shares in which they ran off
        shares = (
            gone[:, flat] @ free.information @ (freed.coefficients - estimate.coefficients)[flat]
        )
        opened = (shares / np.linalg.norm(shares) @ gone)[None]
    others = null_space(opened @ estimate.hessian.dense @ found.directions.T).T @ found.directions
    better = _tabulated(rows, np.vstack([opened, _rotated(rows, others, _MOST_ROTATIONS)]))
    return better if _separates(better).sum() > _separates(found).sum() else found


def _are_levels(axes: FloatArray, estimate: Estimate, description: Description) -> BoolArray:
    """Whether each lies mostly in categories and in variables of two values."""
    design, variables = estimate.layout.dense_design, description.schema.variables
    in_numbers = np.zeros(design.n_columns)
    for component in design.components:
        names = (name for place in component.marginals for name in design.marginals[place].names)
        in_numbers[component.columns] = not component.parametric or any(
            len(description.measure(name).offsets) > 2 and not variables[name].is_categorical
            for name in names
        )
    squares = (
        np.square(axes)
        .reshape(len(axes), estimate.layout.n_functions, design.n_columns)
        .sum(axis=1)
    )
    return np.asarray(squares @ in_numbers < _IN_NUMBERS * squares.sum(axis=1))


def _free_part(estimate: Estimate, description: Description) -> _FreePart:
    places = estimate.layout.places[:, free_columns(estimate.design)]
    flat = places.ravel()
    information = estimate.hessian.among(flat) + np.diag(without_ridge(estimate)[flat])
    if estimate.aliased is not None:  # no row moves along these, so they need only be kept out
        information += information.diagonal().mean() * (own := estimate.aliased[:, flat]).T @ own
    covariance = inverse = np.linalg.inv(information)
    if estimate.score_variance:
        covariance = inverse @ estimate.score_variance.among(flat) @ inverse
    blocks = np.einsum("aiaj->aij", covariance.reshape(*places.shape, *places.shape))
    # A boundary that separates many rows is informed by many, yet only the ridge stops it.
    pull = (estimate.precision * estimate.coefficients)[flat]
    is_held = bool(pull @ inverse @ pull > _HELD**2)
    may_be_thin = is_held or _largest_variance(blocks, estimate, description) >= _THIN_VARIANCE
    return _FreePart(information, inverse, blocks, pull, is_held, may_be_thin)


def _unpenalized_axes(rows: AxisSums, estimate: Estimate, free: _FreePart) -> FloatArray:
    places = estimate.layout.places[:, free_columns(estimate.design)]
    flat, none = places.ravel(), np.empty((0, estimate.layout.n_dense))
    if not free.may_be_thin:
        return none
    information, pull, is_held = free.information, free.pull, free.is_held
    if is_held:
        steeper = np.zeros((1, estimate.layout.n_dense))
        steeper[0, flat] = estimate.coefficients[flat]
        if rows.along(steeper, np.zeros(1), np.full((1, 1), _FIRST_STEPS[-_N_FAR]))[0].item() < 0:
            pull = information @ steeper[0, flat]  # the fit itself separates every row

    thinness, vectors = eigh(rows.weighted_by_variance(free.blocks.sum(axis=0)), information)
    most = max(_MOST_AXES // len(places) ** 2, _FEWEST_AXES)
    axes: FloatArray = vectors[:, thinness > _THIN_VARIANCE][:, -most:].T
    left = free.inverse @ pull - axes @ pull @ axes
    if left @ pull > _HELD**2:
        axes = np.vstack([axes, left / np.sqrt(left @ pull)])
    if not len(axes):
        return none
    placed = np.zeros((len(axes), estimate.layout.n_dense))
    placed[:, flat] = axes
    whole = _rotated(rows, _jostled(placed), _FIRST_ROTATIONS)
    variances, typical = rows.sizes(whole)
    if not is_held and (typical**2 * variances).max() < _THIN_VARIANCE:
        return none
    whole = _rotated(rows, whole, _MOST_ROTATIONS)
    variances, typical = rows.sizes(whole)
    outer, pulls = _FIRST_STEPS[[_N_FAR - 1, -_N_FAR]] / typical[:, None], whole[:, flat] @ pull
    if is_held:
        pulls *= rows.along(whole, typical, outer)[0].min(axis=1) > 0
    if np.linalg.norm(pulls) > _HELD:
        # What the ridge holds, beside the axes that separate alone, is reflected into one axis.
        mirror = pulls / np.linalg.norm(pulls)
        nearest = np.abs(mirror).argmax()
        mirror[nearest] += np.sign(mirror[nearest])
        whole = whole - 2 * np.outer(mirror, mirror @ whole) / (mirror @ mirror)
        variances, typical = rows.sizes(whole)
    is_thin = typical**2 * variances > _THIN_VARIANCE
    return np.asarray(whole[is_thin | (np.abs(whole[:, flat] @ pull) > _HELD)])


def _steepness(rows: AxisSums, estimate: Estimate, others: FloatArray) -> FloatArray:
    """The axis from the constant to the fit, if the quadratic misses most of what that gains.

    So it does where a curve separates the classes, as the rows far from its boundary weigh nothing.
    """
    if _may_be_steep(estimate):
        rest, foreseen = fit_beside(estimate, others)
        gain = rows.along(rest[None], np.zeros(1), -np.ones((1, 1)))[0, 0, 0]
        if _is_missed(estimate, gain, foreseen):
            return np.asarray(rest[None] / np.sqrt(2 * foreseen))
    return others[:0]


def _whole_fit(rows: AxisSums, estimate: Estimate) -> FloatArray:
    """The fit as an axis, if it gets every row right. Among many predictors, no other need."""
    fit = estimate.coefficients[None, : estimate.layout.n_dense]
    if rows.along(fit, np.zeros(1), _FIRST_STEPS[None, -1:])[0].item() > _NO_RISE - estimate.loss:
        return fit[:0]
    length = np.sqrt(fit @ estimate.hessian.dense @ fit.T).item()
    return np.asarray(fit / length) if length else fit[:0]


def _may_be_steep(estimate: Estimate) -> bool:
    foreseen = fit_beside(estimate, np.empty(0))[1]
    return _is_missed(estimate, estimate.constant_loss - estimate.loss, foreseen)


def _is_missed(estimate: Estimate, gain: float, foreseen: float) -> bool:
    # Not levels: many faint ones gain that much by their shrinkage alone.
    are_shrunk = any(
        c.pool == LINES and c.parts != ("nominal",) for c in estimate.design.components
    )
    ratio = _MISSED_IF_SHRUNK if are_shrunk and _is_small(estimate) else _MISSED
    return gain > ratio * (foreseen + 1)


def _largest_variance(blocks: FloatArray, estimate: Estimate, description: Description) -> float:
    """Of the unpenalized part: at every level, and as far out in each number as its tails weigh."""
    design, largest, start = estimate.design, blocks[:, 0, 0].max(), 1

    def points(name: str) -> FloatArray:
        measure = description.measure(name)
        if description.schema.variables[name].is_categorical:
            return measure.lower + measure.offsets
        reach = measure.deviation * math.sqrt(measure.kurtosis)
        return np.array([measure.mean - reach, measure.mean + reach])

    for component in design.components:
        if component.parametric:
            names = [
                name for place in component.marginals for name in design.marginals[place].names
            ]
            mesh = [each.ravel() for each in np.meshgrid(*map(points, names))]
            at = dict(zip(names, mesh, strict=True)) or at_threshold({}, 0, 1)
            features = design.features_of([component], at)
            own = slice(start, start := start + len(features))
            moved = (blocks[:, own, own] @ features + 2 * blocks[:, own, :1]) * features
            largest = max(largest, (blocks[:, :1, 0] + moved.sum(axis=1)).max())
    return float(largest)


def _jostled(axes: FloatArray) -> FloatArray:
    """Equal levels can start on the saddle between them."""
    noise = np.random.default_rng(0).standard_normal((len(axes), len(axes)))
    return np.asarray(polar(np.eye(len(axes)) + 0.1 * noise / np.sqrt(len(axes)))[0] @ axes)


def _rotated(rows: AxisSums, axes: FloatArray, most_passes: int) -> FloatArray:
    """By the quartimax rule, which tells apart two levels that are equally thin."""
    for _ in range(most_passes if len(axes) > 1 else 0):
        rotation = polar(rows.fourth_moments(axes))[0]
        axes = rotation @ axes
        if rotation.diagonal().min() > 1 - _SETTLED:
            break
    return np.asarray(axes)


def _tabulated(rows: AxisSums, axes: FloatArray) -> ThinAxes:
    """Steps along each axis, with the loss and its slope there."""
    if not len(axes):
        return ThinAxes(axes, *np.empty((3, 0, len(_FIRST_STEPS))))
    typical = rows.sizes(axes)[1]
    steps = _FIRST_STEPS / typical[:, None]
    losses, slopes = rows.along(axes, typical, steps)
    # An axis is only nearly the one that separates, so its table ends before the loss turns up.
    is_low = losses < losses.min(axis=1, keepdims=True) + _NO_RISE
    is_low = np.stack([is_low[:, _N_FAR - 1 :: -1], is_low[:, -_N_FAR:]], axis=1)
    is_open = np.asarray(is_low.any(axis=2))
    cut = np.where(is_open, is_low[:, :, ::-1].argmax(axis=2), 0)
    kept = np.arange(len(_FIRST_STEPS)).clip(cut[:, :1], len(_FIRST_STEPS) - 1 - cut[:, 1:])
    steps, losses, slopes = np.take_along_axis(np.array([steps, losses, slopes]), kept[None], 2)
    targets = np.arcsinh(np.r_[-_ROOTS[::-1], _ROOTS])
    for _ in range(_REFINEMENTS):
        further = []
        for own, values in zip(steps, losses, strict=True):
            roots = np.sign(own - own[values.argmin()]) * np.sqrt(2 * (values - values.min()))
            further.append(np.interp(targets, np.maximum.accumulate(np.arcsinh(roots)), own))
        new = np.array([further, *rows.along(axes, typical, np.array(further))])
        table = np.concatenate([[steps, losses, slopes], new], axis=2)
        steps, losses, slopes = np.take_along_axis(table, table[:1].argsort(axis=2), axis=2)
    side = np.sign(np.arange(steps.shape[1]) - losses.argmin(axis=1)[:, None])
    is_flat = (is_open[:, :1] & (side <= 0)) | (is_open[:, 1:] & (side >= 0))
    lowest = losses.min(axis=1, keepdims=True)
    return ThinAxes(axes, steps, np.where(is_flat, lowest, losses), np.where(is_flat, 0.0, slopes))
