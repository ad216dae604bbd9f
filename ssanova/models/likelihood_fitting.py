"""From a user's options to a likelihood fit: the steps that the fitting functions share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ssanova.arrays import FloatArray
from ssanova.design import Description, Design
from ssanova.design.clusters import Clusters, have_own_effects
from ssanova.design.summaries import Summaries, summarise
from ssanova.errors import ConvergenceWarning, warn
from ssanova.frames import SURVEY_ROLES, Role, Training
from ssanova.inference.hypotheses.lone_rows import lone_rows
from ssanova.inference.hypotheses.ratio_tests import SandwichAt
from ssanova.inference.uncertainty.aliasing import aliased_directions
from ssanova.inference.uncertainty.sandwich import design_sandwich
from ssanova.inference.uncertainty.thin_axes import thin_axes
from ssanova.likelihood.adaptive_loss import completed
from ssanova.likelihood.criteria import CRITERIA
from ssanova.likelihood.detail import with_fading_detail
from ssanova.likelihood.estimate import Estimate
from ssanova.likelihood.fitting import fit_likelihood
from ssanova.likelihood.monotone import held_monotone, monotone_terms
from ssanova.likelihood.options import FitOptions
from ssanova.likelihood.outer_loop import AdaptingFit
from ssanova.likelihood.runaway import check_means
from ssanova.likelihood.tuned import TunedFit
from ssanova.losses import Loss, Observations
from ssanova.mixed.marginal import with_groups_integrated
from ssanova.models.class_order import clusters_of
from ssanova.models.degrees import at_given_degrees
from ssanova.models.final_formula import with_final_terms
from ssanova.models.fixed_lambdas import FixedLambdas
from ssanova.models.likelihood_fit import LikelihoodFit
from ssanova.models.options import (
    checked_value,
    read_alpha,
    read_criterion,
    read_interactions,
    read_rank,
)
from ssanova.privacy.agreeing_terms import agreeing_variables
from ssanova.progress import progress_bar
from ssanova.records import DataRecord
from ssanova.serial.loss import with_serial_noise
from ssanova.threads import single_threaded_blas
from ssanova.tuning.record import Tuning
from ssanova.tuning.seeds import read_seed
from ssanova.tuning.widths import open_widths

AnyFit = TypeVar("AnyFit", bound=LikelihoodFit)


@dataclass(frozen=True)
class FitRequest:
    """The common options, as the user gave them."""

    criterion: Any
    lambdas: Any
    rank: Any
    select: bool
    progress: bool | None
    random_state: Any
    interactions: Any = None
    alpha: Any = None
    dispersion: float | None = None


def design_roles(cluster: Any, strata: Any) -> dict[str, Role]:
    return {"cluster": Role(cluster, "group"), "strata": Role(strata, "group")}


def observations_of(training: Training) -> Observations:
    return Observations(training.source, training.n_rows, training.n, training.is_weighted)


def fit_model(
    make: Callable[..., AnyFit],
    training: Training,
    description: Description,
    loss: Loss,
    labels: Sequence[Any],
    request: FitRequest,
    *,
    class_mass: FloatArray | None = None,
    times: Collection[str] = (),
    summaries_of: Callable[[Description], Summaries] = summarise,
) -> AnyFit:
    """Tune and fit. `make` takes the data's record, a `tuning` and an `estimate`.

    `labels` name the logits.
    `times` are the variables that run over follow-up, and so have no one value in a row.
    """
    criterion = read_criterion(request.criterion, CRITERIA)
    options = _options(request, "gacv" if callable(criterion) else criterion, description, labels)

    monotone = [term.label for own in monotone_terms(training.schema).values() for term in own]

    def as_fit(estimate: Estimate, tuning: Tuning) -> AnyFit:
        return make(data, tuning=tuning, estimate=estimate, training_frame=training.frame)

    with single_threaded_blas(), progress_bar(request.progress, loss.family.name) as report:
        options = replace(options, report=report, times=times)
        given = loss
        clusters = clusters_of(training, description, options.seed, criterion == "gacv")
        # Tuning for new clusters would shrink their own effects away, and confound the other terms.
        if clusters and not have_own_effects(clusters, description):
            loss = replace(loss, data=replace(loss.data, clusters=clusters))
        fit_at = partial(_tuned, training, description, loss, class_mass)
        adapted = at_given_degrees(fit_at, options, training.schema.formula.terms)
        training, description = with_final_terms(training, description, adapted)
        data, solution = DataRecord.of(training, summaries_of(description)), adapted.solution
        tuning = _tuning(solution, labels)
        if callable(criterion):
            first, tuned = tuning, solution.loss
            solution = solution.minimising(
                lambda estimate: checked_value(
                    criterion(as_fit(completed(tuned, estimate)[1], first))
                )
            )
            tuning = replace(
                _tuning(solution, labels),
                criterion="user",
                description="the function given as the criterion, searched from GACV's choice",
            )
        loss, estimate = completed(solution.loss, solution.estimate())
        estimate = held_monotone(loss, estimate, training.schema)
        sandwich_at = survey_sandwich(training, clusters) if training.roles & SURVEY_ROLES else None
        exact = loss
        if estimate.serial:  # its loss is a quadratic, so what that misses comes from the rows' own
            exact = replace(given, family=estimate.family, design=estimate.design)
        check_means(exact, estimate)
        estimate = _with_degeneracies(exact, estimate, description, sandwich_at)
        if sandwich_at:
            estimate = replace(estimate, sandwich=sandwich_at(loss, estimate))
        widths = open_widths(training.schema.formula.factors, options.sigmas or {})
        estimate = replace(estimate, searched=tuple(each.label for each in widths))
        estimate = replace(estimate, find_lone_rows=lone_rows(loss, estimate))
        agreeing = agreeing_variables(training, estimate.design, times)
        fit = as_fit(
            with_fading_detail(replace(estimate, find_agreeing=agreeing), monotone), tuning
        )
    if not tuning.converged:
        what = "the search for λ" if solution.final.converged else "Newton-Raphson"
        warn(f"{what} did not converge; the fit is the best that was found", ConvergenceWarning)
    return fit


def survey_sandwich(training: Training, clusters: Clusters | None = None) -> SandwichAt:
    return partial(
        design_sandwich,
        has_clusters="cluster" in training.roles,
        is_survey=training.roles & SURVEY_ROLES != {"cluster"},
        stratum_sizes=training.stratum_sizes,
        clusters=clusters,
    )


def _tuned(
    training: Training,
    description: Description,
    loss: Loss,
    class_mass: FloatArray | None,
    options: FitOptions,
) -> AdaptingFit:
    if training.schema.formula.series:
        fixed, loss = with_serial_noise(training, description, loss, options)
    else:
        fixed, loss = with_groups_integrated(description, loss, options)
    return fit_likelihood(fixed, loss, options, class_mass)


def _with_degeneracies(
    loss: Loss, estimate: Estimate, description: Description, sandwich_at: SandwichAt | None
) -> Estimate:
    """What a quadratic cannot say: a fit without error, repeated columns and thin axes."""
    rounding = np.finfo(np.float64).eps * 2 * estimate.constant_loss / estimate.n
    dispersion = max(estimate.dispersion, float(rounding) * estimate.family.has_dispersion)
    estimate = replace(estimate, dispersion=dispersion, aliased=aliased_directions(loss, estimate))
    return replace(estimate, find_thin=thin_axes(loss, estimate, description, sandwich_at))


def _options(
    request: FitRequest, criterion: str, description: Description, labels: Sequence[Any]
) -> FitOptions:
    options = FitOptions(
        criterion,
        ranks=read_rank(request.rank),
        alpha=read_alpha(request.alpha, criterion),
        select=request.select,
        searches_pairs=read_interactions(request.interactions),
        dispersion=request.dispersion,
        seed=read_seed(request.random_state),
    )
    if request.lambdas is None:
        return options
    fixed = FixedLambdas(request.lambdas)
    fixed.check_names(labels, description.schema)

    def lambdas(design: Design) -> FloatArray:
        return fixed.lookup_some(labels, [(c.term, c.name) for c in design.penalized])

    return replace(
        options,
        lambdas=lambdas,
        named=fixed.terms,
        replan=partial(fixed.replan, description.schema),
        ranks=options.ranks or fixed.ranks,
        sigmas=fixed.sigmas,
    )


def _tuning(solution: TunedFit, labels: Sequence[Any]) -> Tuning:
    search = solution.search
    offsets, values = zip(*search.path, strict=True)
    components, description = search.penalty.components, search.criterion.description
    if (n_pooled := (search.penalty.is_pooled & ~search.held.all(axis=0)).sum()) > 1:
        description += (
            f"; it sets the common level of {n_pooled:,} λs, whose ratios are estimated from their "
            "coefficients"
        )
    if solution.loss.data.clusters and not search.held.all():
        description += f"; {search.criterion.with_clusters}"
    elif (charges := search.criterion.charges) is not None:
        description += f"; degrees of freedom in long tails count up to {charges.max():,.1f} times"
    return Tuning(
        criterion=search.criterion.name,
        description=description,
        value=solution.position.value,
        converged=search.converged and solution.optimum.converged and solution.final.converged,
        evaluations=search.evaluations,
        names=tuple(f"λ {label}: {c.term} {c.name}" for label in labels for c in components),
        points=np.exp(np.array(offsets) + search.penalty.log_unit).reshape(len(values), -1),
        values=np.array(values),
    )
