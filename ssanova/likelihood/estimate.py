"""A fitted penalized likelihood, as arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ssanova.algebra import BlockMatrix, Layout
from ssanova.arrays import BoolArray, FloatArray
from ssanova.deferred import Deferred, known
from ssanova.design import Design
from ssanova.families import Family
from ssanova.likelihood.overdispersion import CountDispersion


@dataclass(frozen=True, eq=False)
class Sandwich:
    """What a survey's design says of the score of the dense coefficients."""

    meat: FloatArray  # its variance
    df: float
    n_clusters: float
    n_strata: int  # 0 where there is no survey, and the clusters are the series of `ar1()`
    # Where few clusters decide a quantity, 1/df rises by its variance under this over the model's.
    unsteadiness: FloatArray | None = None

    def mapped(self, change: Callable[[FloatArray], FloatArray]) -> "Sandwich":
        unsteadiness = None if self.unsteadiness is None else change(self.unsteadiness)
        return replace(self, meat=change(self.meat), unsteadiness=unsteadiness)


@dataclass(frozen=True, eq=False)
class Widening:
    """The precisions of the priors of intervals, of each term's own, and of simultaneous bands."""

    of_intervals: FloatArray
    of_terms: FloatArray
    of_bands: FloatArray


@dataclass(frozen=True, eq=False)
class GroupModel:
    """The distribution of the random terms' effects, and how well the data determine it."""

    covariances: tuple[FloatArray, ...]  # by tier: of one group's effects, over the dispersion
    # Their changes for one standard error, and log dispersion's, along uncorrelated directions.
    moves: tuple[FloatArray, ...]
    dispersion_moves: FloatArray
    adjustment: FloatArray  # what the marginal likelihood adds to the dense coefficients' Hessian
    is_given: bool  # whether the variances follow from λs that the user gave
    scatter: float  # of single outcomes among classes: the squared residuals over their variances

    @property
    def precisions(self) -> list[FloatArray]:
        return [np.linalg.inv(each) for each in self.covariances]


@dataclass(frozen=True, eq=False)
class ThinAxes:
    """The summed loss along the few axes that the data say too little about for a quadratic."""

    directions: FloatArray  # (axes, dense coefficients)
    steps: FloatArray  # (axes, points), in order: the multiples of a direction added to the fit
    losses: FloatArray  # the rise of the loss at each
    slopes: FloatArray  # and its derivative
    # By term, if found by refits: in all the functions, and then perhaps in each of those shown.
    p_values: Mapping[str, tuple[float, ...]] = field(default_factory=dict)

    @property
    def is_open(self) -> BoolArray:
        """(axes, 2): whether the loss is flat at the lower end, and the upper: separation."""
        return np.asarray(self.slopes[:, [0, -1]] == 0)


@dataclass(frozen=True)
class LoneRows:
    """What a term's test allows for, where a few rows can decide it."""

    inflations: tuple[float, ...]  # of its statistic's variance, under each reference
    p_value: float | None = None  # if found by a refit


@dataclass(frozen=True, eq=False)
class SeriesLevels:
    """What the series' own levels add to the variance of the dense score, over the dispersion."""

    variance: FloatArray
    error: float  # its relative standard error


@dataclass(frozen=True, eq=False)
class SerialModel:
    """The noise's correlation under `ar1()`, and how well the data determine it."""

    correlation: float  # between rows one `step` apart in time
    lower: float  # its 95% limits
    upper: float
    step: float
    n_series: int
    has_dispersion: bool  # counts then have one too
    # For one standard error of it: the changes in the dense Hessian, and in log dispersion.
    information_move: FloatArray
    dispersion_move: float
    levels: SeriesLevels | None = None

    def mapped(self, change: Callable[[FloatArray], FloatArray]) -> "SerialModel":
        levels = self.levels and replace(self.levels, variance=change(self.levels.variance))
        return replace(self, information_move=change(self.information_move), levels=levels)

    def at(self, distances: FloatArray) -> FloatArray:
        steps = distances / self.step
        return np.asarray(self.correlation ** (np.rint(steps) if self.correlation < 0 else steps))


@dataclass(frozen=True, eq=False)
class Estimate:
    """The summed loss about the fit, which is all that inference needs of the rows."""

    layout: Layout
    family: Family
    coefficients: FloatArray  # in the order of the layout, as are `score`, `precision` and `edf`
    score: FloatArray  # the loss's negative gradient
    precision: FloatArray
    edf: FloatArray
    lambdas: FloatArray  # (logits, penalized components); infinite for a dropped term
    sigmas: Mapping[str, float]  # of Gaussian factors, by label
    hessian: BlockMatrix
    score_variance: BlockMatrix | None  # the Hessian with squared weights, if there are weights
    loss: float
    constant_loss: float  # of the fit without terms
    n: float
    dispersion: float
    alpha: float  # what the GACV charged for a degree of freedom
    is_dispersion_given: bool = False
    count_dispersion: CountDispersion | None = None  # if it was looked for, whether used or not
    sandwich: Sandwich | None = None  # if there are weights, clusters or strata
    widening: Widening | None = None  # as a file fixed it; else it is found when first needed
    groups: GroupModel | None = None  # if random terms were integrated out
    aliased: FloatArray | None = None  # (directions, dense coefficients) that move no row
    find_thin: Deferred[ThinAxes | None] = field(default_factory=lambda: known(None))
    # The variables of terms that agree on all but a few rows, and so would reveal those.
    find_agreeing: Deferred[tuple[str, ...]] = field(default_factory=lambda: known(()))
    find_lone_rows: Deferred[Mapping[str, LoneRows]] = field(default_factory=lambda: known({}))
    searched: tuple[str, ...] = ()  # the Gaussian factors whose widths were tuned
    serial: SerialModel | None = None  # if so, the loss is that of the noise's innovations

    @property
    def design(self) -> Design:
        return self.layout.design

    @property
    def thin(self) -> ThinAxes | None:
        return self.find_thin()

    @property
    def is_dispersion_profiled(self) -> bool:
        has_one = self.serial.has_dispersion if self.serial else self.family.has_dispersion
        return has_one and not self.is_dispersion_given

    @property
    def dispersion_df(self) -> float:
        """Infinite where the dispersion is taken as known."""
        if self.is_dispersion_profiled:
            return max(self.n - float(self.edf.sum()), 1.0)
        found = self.count_dispersion
        return found.df if found and found.is_clear else float("inf")

    @property
    def by_function(self) -> FloatArray:
        """The coefficients, as (functions, columns)."""
        return self.layout.by_function(self.coefficients)

    @property
    def n_free(self) -> float:
        """What the restricted likelihood has left of n, after the unpenalized columns."""
        penalized = sum(len(component.eigenvalues) for component in self.design.penalized)
        return max(self.n - self.design.n_columns + penalized, 1.0)

    @property
    def correlating(self) -> BlockMatrix:
        """The groups' prior precision, less the inverse variances that `precision` holds."""
        assert self.groups
        pairs = zip(self.groups.precisions, self.groups.covariances, strict=True)
        return (self.hessian * 0.0).plus_in_groups(
            [p - np.diag(1 / c.diagonal()) for p, c in pairs]
        )

    @property
    def marginal_expansion(self) -> tuple[BlockMatrix, FloatArray]:
        """The Hessian and score of the log posterior, without the diagonal `precision`."""
        if not self.groups:
            return self.hessian, self.score
        correlating = self.correlating
        hessian = self.hessian + replace(correlating, dense=self.groups.adjustment)
        return hessian, self.score - correlating @ self.coefficients

    def with_unseen(self, design: Design, is_new: BoolArray, precision: FloatArray) -> "Estimate":
        """On a design with further dense columns, which are zero at every training row.

        `precision` is theirs, as (functions, new columns).
        """
        layout = replace(self.layout, design=design)
        new = layout.places[:, is_new]
        old = np.delete(np.arange(layout.size), new)
        dense = old[: self.layout.n_dense]

        def vector(own: FloatArray, filling: FloatArray | float = 0.0) -> FloatArray:
            whole = np.empty(layout.size)
            whole[old], whole[new] = own, filling
            return whole

        def columns(own: FloatArray) -> FloatArray:
            whole = np.zeros((len(own), layout.n_dense))
            whole[:, dense] = own
            return whole

        def square(own: FloatArray) -> FloatArray:
            return columns(columns(own).T)

        def matrix(own: BlockMatrix) -> BlockMatrix:
            return replace(own, dense=square(own.dense), cross=columns(own.cross))

        return replace(
            self,
            layout=layout,
            coefficients=vector(self.coefficients),
            score=vector(self.score),
            precision=vector(self.precision, precision),
            edf=vector(self.edf),
            hessian=matrix(self.hessian),
            score_variance=self.score_variance and matrix(self.score_variance),
            sandwich=self.sandwich and self.sandwich.mapped(square),
            groups=self.groups and replace(self.groups, adjustment=square(self.groups.adjustment)),
            aliased=None if self.aliased is None else columns(self.aliased),
            find_thin=Deferred(
                lambda: self.thin and replace(self.thin, directions=columns(self.thin.directions))
            ),
            serial=self.serial and self.serial.mapped(square),
        )
