"""A fitted likelihood: its family, its coefficients, and what defines their covariance."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from ssanova.algebra import BlockMatrix, Layout
from ssanova.arrays import FloatArray
from ssanova.deferred import known
from ssanova.design import Design
from ssanova.errors import DataError
from ssanova.families import FAMILIES, Family, MeanFamily, Multinomial
from ssanova.families.cumulative import Cumulative
from ssanova.families.spread import LogSpread
from ssanova.inference.uncertainty.widening import widening_of
from ssanova.likelihood.estimate import (
    Estimate,
    GroupModel,
    LoneRows,
    Sandwich,
    SerialModel,
    SeriesLevels,
    ThinAxes,
    Widening,
)
from ssanova.likelihood.overdispersion import CountDispersion
from ssanova.storage.design import read_blocks, write_blocks
from ssanova.storage.node import Document, Node, own_fields
from ssanova.survival.hazard import Hazards, IntervalOdds

_BUILT_IN: Mapping[str, type[Family]] = {
    Multinomial.name: Multinomial,
    Cumulative.name: Cumulative,
    LogSpread.name: LogSpread,
    Hazards.name: Hazards,
    IntervalOdds.name: IntervalOdds,
    **{name: type(family) for name, family in FAMILIES.items()},
}
_PARAMETER_READERS: Mapping[Any, Callable[[Node], Any]] = {
    float: Node.number,
    int: Node.whole,
    str: Node.text,
    tuple[int, ...]: Node.wholes,
    tuple[float, ...]: lambda node: node.each(Node.number),
}


def write_estimate(estimate: Estimate) -> Document:
    layout, widening, sandwich = estimate.layout, widening_of(estimate), estimate.sandwich
    vectors = {
        "coefficients": estimate.coefficients,
        "score": estimate.score,
        "precision": estimate.precision,
        "edf": estimate.edf,
        "interval_precision": widening.of_intervals,
        "term_precision": widening.of_terms,
        "band_precision": widening.of_bands,
    }
    blocks = write_blocks(layout.design, {k: layout.by_function(v) for k, v in vectors.items()})
    lone = [{"term": term, **asdict(own)} for term, own in estimate.find_lone_rows().items()]
    lambdas = iter(estimate.lambdas.T)
    for place, component in enumerate([None, *layout.design.components]):
        blocks[place]["lambdas"] = next(lambdas) if component and not component.parametric else None
        blocks[place]["by_group"] = place >= len(blocks) - layout.n_grouped
    return {
        "family": _write_family(estimate.family),
        "blocks": blocks,
        "sigmas": [{"factor": factor, "sigma": sigma} for factor, sigma in estimate.sigmas.items()],
        "hessian": _write_matrix(estimate.hessian),
        "score_variance": estimate.score_variance and _write_matrix(estimate.score_variance),
        "loss": estimate.loss,
        "constant_loss": estimate.constant_loss,
        "n": estimate.n,
        "dispersion": estimate.dispersion,
        "alpha": estimate.alpha,
        "dispersion_given": estimate.is_dispersion_given,
        "count_dispersion": estimate.count_dispersion and asdict(estimate.count_dispersion),
        "groups": estimate.groups and asdict(estimate.groups),
        "aliased": estimate.aliased,
        "thin": estimate.thin and _write_thin(estimate.thin),
        "agreeing": estimate.find_agreeing(),
        **({"searched": estimate.searched} if estimate.searched else {}),
        **({"lone_rows": lone} if lone else {}),
        "serial": estimate.serial
        and {key: own for key, own in asdict(estimate.serial).items() if own is not None},
        "survey": sandwich
        and {
            "meat": sandwich.meat,
            "df": sandwich.df,
            "n_clusters": sandwich.n_clusters,
            "n_strata": sandwich.n_strata,
        }
        | ({} if sandwich.unsteadiness is None else {"unsteadiness": sandwich.unsteadiness}),
    }


def read_estimate(node: Node, design: Design, families: Sequence[Family]) -> Estimate:
    family, blocks = _read_family(node["family"], families), node["blocks"]
    k = family.n_functions
    coefficients = read_blocks(blocks, design, "coefficients", k)
    layout = _read_layout(blocks, design, k)

    def vector(key: str) -> FloatArray:
        return layout.flat(read_blocks(blocks, design, key, k))

    own = zip([*blocks][1:], design.components, strict=True)
    lambdas = [block["lambdas"].array(k) for block, component in own if not component.parametric]
    return Estimate(
        layout=layout,
        family=family,
        coefficients=layout.flat(coefficients),
        score=vector("score"),
        precision=vector("precision"),
        edf=vector("edf"),
        lambdas=np.reshape(lambdas, (len(lambdas), k)).T,
        sigmas={each["factor"].text(): each["sigma"].positive() for each in node["sigmas"]},
        hessian=_read_matrix(node["hessian"], layout),
        score_variance=node["score_variance"].optional(lambda own: _read_matrix(own, layout)),
        loss=node["loss"].number(),
        constant_loss=node["constant_loss"].number(),
        n=node["n"].positive(),
        dispersion=node["dispersion"].number(),
        alpha=node["alpha"].positive(),
        is_dispersion_given=node["dispersion_given"].flag(),
        count_dispersion=node["count_dispersion"].optional(_read_count_dispersion),
        sandwich=node["survey"].optional(lambda own: _read_survey(own, layout.n_dense)),
        aliased=node["aliased"].optional(lambda own: own.array(None, layout.n_dense)),
        find_thin=known(node["thin"].optional(lambda own: _read_thin(own, layout))),
        find_agreeing=known(node["agreeing"].texts()),
        searched=node["searched"].texts() if "searched" in node else (),
        find_lone_rows=known(_read_lone_rows(node["lone_rows"]) if "lone_rows" in node else {}),
        groups=node["groups"].optional(lambda own: _read_groups(own, layout)),
        serial=node["serial"].optional(lambda own: _read_serial(own, layout.n_dense)),
        widening=Widening(*(vector(f"{kind}_precision") for kind in ("interval", "term", "band"))),
    )


def _write_family(family: Family) -> Document:
    if _BUILT_IN.get(family.name, type(family)) is not type(family):
        raise DataError(
            f"your family has the name of the built-in {family.name!r}, and would be loaded as "
            "that; give it a name of its own"
        )
    found = own_fields(family, f"your family {family.name!r}")
    given = (f.name for f in fields(family) if found[f.name] is not None or f.default is not None)
    return {"name": family.name, "parameters": {name: found[name] for name in given}}


def _read_family(node: Node, families: Sequence[Family]) -> Family:
    name, given = node["name"].text(), node["parameters"]
    own = {family.name: family for family in families}
    if name not in {*_BUILT_IN, *own}:
        raise DataError(
            f"the fit uses your family {name!r}, and files hold no code; "
            "load it with families=[family]"
        )
    parameters = {
        field.name: _PARAMETER_READERS.get(field.type, Node.plain)(given[field.name])
        for field in fields(_BUILT_IN.get(name) or own[name])
        if field.name in given or field.default is not None
    }
    family = (
        _BUILT_IN[name](**parameters) if name in _BUILT_IN else replace(own[name], **parameters)
    )
    if isinstance(family, MeanFamily):
        node.need(family.other_link in (None, *(link.name for link in family.links)))
    node.need(family.n_functions > 0 and all(given[key].positive() for key in family.estimated))
    return family


def _read_layout(blocks: Node, design: Design, n_functions: int) -> Layout:
    by_group = [block["by_group"].flag() for block in blocks]
    blocks.need(by_group == sorted(by_group) and not by_group[0], "has groups before dense blocks")
    layout = Layout(design, n_functions, sum(by_group))
    for component in design.components[len(layout.dense_design.components) :]:
        blocks.need(component.is_grouped and not component.parametric, "holds a curve by group")
    return layout


def _write_matrix(matrix: BlockMatrix) -> Document:
    between = None
    if matrix.between is not None:
        entries = sparse.coo_array(matrix.between, copy=True)
        entries.sum_duplicates()
        between = {"rows": entries.row, "columns": entries.col, "values": entries.data}
    return {
        "dense": matrix.dense,
        "cross": matrix.cross,
        "within": matrix.within,
        "between": between,
    }


def _read_matrix(node: Node, layout: Layout) -> BlockMatrix:
    n_dense, n_grouped = layout.n_dense, layout.size - layout.n_dense
    node["within"].need(len([*node["within"]]) == len(layout.tiers))
    within = []
    for own, tier in zip(node["within"], layout.tiers, strict=True):
        width, left_over = divmod(layout.n_functions * tier.n_columns, tier.n_groups)
        own.need(not left_over)
        within.append(own.array(tier.n_groups, width, width))
    return BlockMatrix(
        node["dense"].array(n_dense, n_dense),
        node["cross"].array(n_grouped, n_dense),
        tuple(within),
        _read_sparse(node["between"], n_grouped) if len(within) > 1 else None,
    )


def _read_sparse(node: Node, size: int) -> Any:
    values = node["values"].array(None)
    places = [node[key].array(len(values), of=np.int64) for key in ("rows", "columns")]
    node.need(np.min(places) >= 0 and np.max(places) < size)
    return sparse.csr_array((values, tuple(places)), shape=(size, size))


def _read_groups(node: Node, layout: Layout) -> GroupModel:
    rises = node["dispersion_moves"].array(None)
    covariances, moves = [*node["covariances"]], [*node["moves"]]
    node.need(0 < len(layout.tiers) == len(covariances) == len(moves))
    widths = [layout.n_functions * tier.n_columns // tier.n_groups for tier in layout.tiers]
    return GroupModel(
        tuple(own.array(r, r) for own, r in zip(covariances, widths, strict=True)),
        tuple(own.array(len(rises), r, r) for own, r in zip(moves, widths, strict=True)),
        rises,
        node["adjustment"].array(layout.n_dense, layout.n_dense),
        node["is_given"].flag(),
        node["scatter"].positive(),
    )


def _read_count_dispersion(node: Node) -> CountDispersion:
    return CountDispersion(node["value"].number(), node["df"].positive(), node["is_clear"].flag())


def _write_thin(thin: ThinAxes) -> Document:
    return asdict(thin) | {"p_values": [{"term": t, "p": p} for t, p in thin.p_values.items()]}


def _read_thin(node: Node, layout: Layout) -> ThinAxes:
    directions = node["directions"].array(None, layout.n_dense)
    steps = node["steps"].array(len(directions), None)
    node.need(len(steps) > 0 and steps.shape[1] > 1)
    losses, slopes = (node[key].array(*steps.shape) for key in ("losses", "slopes"))
    p_values = {each["term"].text(): each["p"].each(Node.number) for each in node["p_values"]}
    node["p_values"].need(all(len(own) in (1, 1 + layout.n_functions) for own in p_values.values()))
    return ThinAxes(directions, steps, losses, slopes, p_values)


def _read_lone_rows(node: Node) -> dict[str, LoneRows]:
    found = {}
    for each in node:
        inflations = each["inflations"].each(Node.positive)
        each["inflations"].need(len(inflations) > 0)
        found[each["term"].text()] = LoneRows(inflations, each["p_value"].optional(Node.number))
    return found


def _read_serial(node: Node, n_dense: int) -> SerialModel:
    correlation, lower, upper = (node[key].number() for key in ("correlation", "lower", "upper"))
    node.need(-1 <= lower <= correlation <= upper <= 1)
    moves = node["information_move"].array(n_dense, n_dense), node["dispersion_move"].number()
    return SerialModel(
        correlation,
        lower,
        upper,
        node["step"].positive(),
        node["n_series"].whole(),
        node["has_dispersion"].flag(),
        *moves,
        levels=_read_levels(node["levels"], n_dense) if "levels" in node else None,
    )


def _read_levels(node: Node, n_dense: int) -> SeriesLevels:
    return SeriesLevels(node["variance"].array(n_dense, n_dense), node["error"].positive())


def _read_survey(node: Node, n_dense: int) -> Sandwich:
    meat, df = node["meat"].array(n_dense, n_dense), node["df"].number()
    unsteadiness = node["unsteadiness"].array(n_dense, n_dense) if "unsteadiness" in node else None
    return Sandwich(meat, df, node["n_clusters"].number(), node["n_strata"].whole(), unsteadiness)
