"""Tuning with `cluster` leaves out whole clusters."""

import numpy as np
import pandas as pd
import pytest

import ssanova
from ssanova.likelihood import design_effects, solving


def clustered(sizes, seed=0, spread=1.0):
    """`z` belongs to the cluster and has no effect; `x` belongs to the row and has one."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x, z, level = rng.random(len(g)), rng.random(len(sizes))[g], rng.normal(size=len(sizes))[g]
    f = np.sin(8 * x)
    eta = f + spread * level
    latent = np.array([0 * eta, 1.5 * eta, -eta]) + rng.gumbel(size=(3, len(g)))
    return pd.DataFrame(
        {
            "g": g,
            "x": x,
            "z": z,
            "f": f,
            "y": eta + 0.5 * rng.normal(size=len(g)),
            "count": rng.poisson(np.exp(eta)),
            "kind": np.array(["a", "b", "c"])[latent.argmax(axis=0)],
            "w": rng.uniform(1, 3, len(g)),
        }
    )


def edf(fit, term):
    """Of the smooth part, in the function that has most."""
    frame = fit.smoothing
    return frame[(frame["term"] == term) & frame["lambda"].notna()]["edf"].to_numpy().max(initial=0)


def scrambled(data):
    labels = np.random.default_rng(1).permutation(data.g.max() + 1)
    return data.assign(g=[f"c{label}" for label in labels[data.g]]).sample(frac=1, random_state=0)


MODELS = {
    "gaussian": lambda terms, data, **k: ssanova.regression(f"y ~ {terms}", data, **k),
    "poisson": lambda terms, data, **k: ssanova.regression(
        f"count ~ {terms}", data, family="poisson", **k
    ),
    "classes": lambda terms, data, **k: ssanova.polychotomous(f"kind ~ {terms}", data, **k),
}


@pytest.mark.parametrize("criterion", ["gacv", "gacv-classic", "rangacv", "reml", "cv"])
@pytest.mark.parametrize("model", MODELS)
def test_the_clusters_noise_is_not_drawn_and_the_signal_is(model, criterion):
    fits = [
        MODELS[model]("x + z", clustered([30] * 40, seed), cluster="g", criterion=criterion)
        for seed in range(3)
    ]
    assert np.median([edf(fit, "z") for fit in fits]) < 2
    assert min(edf(fit, "x") for fit in fits) > 2.5
    assert "whole clusters" in fits[0].tuning.description
    assert "whole clusters" in repr(fits[0])


def test_without_clusters_the_same_noise_is_drawn():
    assert edf(ssanova.regression("y ~ x + z", clustered([30] * 40)), "z") > 10


@pytest.mark.parametrize("n_clusters", [200, 1000])
def test_design_effects_are_those_of_kish(n_clusters, monkeypatch):
    found = []

    def recorded(*arguments):
        found.append(design_effects.measure_design_effects(*arguments))
        return found[-1]

    monkeypatch.setattr(solving, "measure_design_effects", recorded)
    ssanova.regression("y ~ x + z", clustered([10] * n_clusters, spread=0.5), cluster="g")
    by_term = {term: own for (term, _), own in found[-1].by_component.items()}
    assert by_term["z"].mean() == pytest.approx(1 + (10 - 1) * 0.5, rel=0.2)
    assert by_term["x"].max() < 1.2


def test_copies_in_one_cluster_are_smoothed_as_one_row():
    data = clustered([1] * 300, spread=0)
    once = ssanova.regression("y ~ x", data)
    copied = ssanova.regression("y ~ x", data.assign(copies=20), counts="copies", cluster="g")
    assert edf(copied, "x") == pytest.approx(edf(once, "x"), abs=1)


@pytest.mark.parametrize(
    "sizes", [[200] * 2, [150] * 3, [60] * 10, [600, 100, *[20] * 10, *[1] * 30]]
)
@pytest.mark.parametrize("criterion", ["gacv", "cv"])
def test_few_or_unequal_clusters_keep_a_signal_within_them(sizes, criterion):
    data = clustered(sizes, spread=0.5)
    fit = ssanova.regression("y ~ x + z", data, cluster="g", criterion=criterion)
    assert np.std(fit.predict(data.assign(z=data.z.iloc[0])) - data.f) < 0.2
    assert edf(fit, "z") < max(2, len(sizes) / 4)


@pytest.mark.parametrize(
    "fit", [*MODELS.values(), lambda terms, data, **k: ssanova.msvm(f"kind ~ {terms}", data, **k)]
)
def test_a_cluster_for_each_row_changes_nothing(fit):
    data = clustered([1] * 200)
    np.testing.assert_allclose(
        fit("x", data, cluster="g").smoothing["edf"], fit("x", data).smoothing["edf"]
    )


@pytest.mark.parametrize("criterion", ["gacv", "cv"])
@pytest.mark.parametrize("sizes", [[40] * 12, [3] * 400])
def test_order_and_labels_do_not_matter(sizes, criterion):
    data, names = clustered(sizes), {"a": "z", "b": "y", "c": "x"}
    other = scrambled(data).assign(kind=lambda d: d.kind.map(names))
    one, two = (
        ssanova.polychotomous(
            "kind ~ x + z", each, cluster="g", weights="w", criterion=criterion
        ).predict_proba(data)
        for each in (data, other)
    )
    np.testing.assert_allclose(one[list(names)], two[list(names.values())], atol=1e-5)


@pytest.mark.parametrize("sizes", [[1000, 1], [1000, 3, 3]])
def test_a_giant_cluster_is_smoothed_as_its_rows_are(sizes):
    data = clustered(sizes, spread=0.5)
    plain, whole = (ssanova.regression("y ~ x", data, cluster=g) for g in (None, "g"))
    assert edf(whole, "x") == pytest.approx(edf(plain, "x"), abs=1)


def test_labels_may_repeat_between_strata():
    data = clustered([30] * 20).assign(stratum=lambda d: d.g // 2, unit=lambda d: d.g % 2)
    nested = ssanova.regression("y ~ x + z", data, cluster="unit", strata="stratum")
    np.testing.assert_allclose(
        nested.predict(data), ssanova.regression("y ~ x + z", data, cluster="g").predict(data)
    )


@pytest.mark.parametrize("criterion", ["gacv", "cv"])
def test_partitions_do_not_matter(criterion):
    dask = pytest.importorskip("dask.dataframe")
    data = clustered([40] * 12)
    parts = dask.from_pandas(scrambled(data).reset_index(drop=True), npartitions=3)
    one, two = (
        ssanova.regression("y ~ x + z", each, cluster="g", criterion=criterion)
        for each in (data, parts)
    )
    np.testing.assert_allclose(one.predict(data), two.predict(data), atol=1e-5)


def test_selection_drops_a_variable_of_the_clusters_noise():
    fits = [
        ssanova.regression("y ~ x + z", clustered([30] * 40, seed), cluster="g", select=True)
        for seed in range(8)
    ]
    assert sum(edf(fit, "z") > 0 for fit in fits) <= 2
    assert all(edf(fit, "x") > 3 for fit in fits)


def test_ranks_grow_for_a_signal_and_not_for_the_clusters():
    data = clustered([30] * 100).assign(y=lambda d: d.y + np.sin(70 * d.x))
    ranks = (
        ssanova.regression("y ~ x + z", data, cluster="g").smoothing.groupby("term")["rank"].max()
    )
    assert ranks["x"] >= 24
    assert ranks["z"] == 12


def test_a_width_does_not_shrink_to_the_clusters():
    data = clustered([20] * 50).assign(u=lambda d: np.sin(99 * d.z))
    assert (
        ssanova.regression("y ~ x + gaussian(z, u)", data, cluster="g").smoothing["edf"].sum() < 14
    )


def test_a_pilot_sample_leaves_out_clusters_too(monkeypatch):
    data = clustered([300] * 60 + [1] * 5)
    whole = ssanova.regression("y ~ x + z", data, cluster="g")
    monkeypatch.setattr("ssanova.likelihood.pilot.LARGE_N", 10_000)
    fit = ssanova.regression("y ~ x + z", data, cluster="g")
    assert edf(fit, "z") == pytest.approx(edf(whole, "z"), abs=0.5)
    assert fit.smoothing.query("term == 'z'")["rank"].max() == 12


@pytest.mark.parametrize("model", ["gaussian", "poisson"])
def test_beside_random_groups_within_the_clusters(model):
    data = clustered([40] * 20).assign(part=lambda d: d.index // 4)
    fit = MODELS[model]("x + z + random(part)", data, cluster="g")
    assert edf(fit, "z") < 2 < edf(fit, "x")


def test_beside_serial_noise():
    data = clustered([30] * 40).assign(t=lambda d: d.index)
    fit = ssanova.regression("y ~ x + z + ar1(t)", data, cluster="g")
    assert edf(fit, "z") < 2 < edf(fit, "x")
    assert "40 whole clusters" in fit.tuning.description


def test_follow_up_split_into_rows_is_smoothed_as_the_people_are():
    rng = np.random.default_rng(0)
    x = rng.random(600)
    death = rng.exponential(np.exp(-np.sin(6 * x)))
    people = pd.DataFrame({"id": range(600), "x": x, "stop": death.clip(max=2), "dead": death < 2})
    cut = people.stop * rng.uniform(0.2, 0.8, 600)
    rows = pd.concat([people.assign(start=0.0, stop=cut, dead=False), people.assign(start=cut)])
    whole = ssanova.competing_risks("dead ~ x", people, time="stop", censored=False)
    split = ssanova.competing_risks(
        "dead ~ x", rows, time="stop", entry="start", censored=False, cluster="id"
    )
    assert edf(split, "x") == pytest.approx(edf(whole, "x"), abs=0.5)


def test_a_frailty_that_clusters_share_is_not_drawn():
    data = clustered([30] * 30)
    death = np.random.default_rng(0).exponential(np.exp(-data.y))
    data = data.assign(stop=death.clip(max=2), dead=death < 2)
    fit = ssanova.competing_risks("dead ~ x + z", data, time="stop", censored=False, cluster="g")
    assert edf(fit, "z") < 2 < edf(fit, "x")


def blobs(seed):
    """Each cluster is a tight blob of one class, which its place foretells only roughly."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(60, 2))
    kind = (centres[:, 0] + 0.7 * rng.normal(size=60) > 0).repeat(6)
    points = centres.repeat(6, axis=0) + 0.02 * rng.normal(size=(360, 2))
    return pd.DataFrame(points, columns=["u", "v"]).assign(kind=kind, g=np.arange(360) // 6)


@pytest.mark.filterwarnings("ignore::ssanova.DataWarning")
def test_the_machine_predicts_new_clusters_better():
    new = pd.concat(map(blobs, range(10, 30)))

    def error(seed, **options):
        fit = ssanova.msvm("kind ~ gaussian(u, v)", blobs(seed), **options)
        return np.mean(np.asarray(fit.predict(new)) != new.kind)

    best = np.mean((new.u > 0) != new.kind)
    plain, whole = (np.mean([error(s, **k) for s in range(3)]) for k in ({}, {"cluster": "g"}))
    assert whole - best < (plain - best) / 2


@pytest.mark.parametrize("n_clusters", [2, 60])
def test_the_machine_ignores_order_and_labels(n_clusters):
    data = blobs(0).assign(g=lambda d: d.g % n_clusters)
    one, two = (
        ssanova.msvm("kind ~ u + v", each, cluster="g", select=True)
        for each in (data, scrambled(data))
    )
    pd.testing.assert_frame_equal(one.smoothing, two.smoothing)
    assert f"{n_clusters} whole clusters" in one.tuning.description


@pytest.mark.parametrize("fit", [ssanova.msvm, ssanova.polychotomous])
def test_one_cluster_is_refused(fit):
    with pytest.raises(ssanova.DataError, match="all in one cluster"):
        fit("kind ~ x", clustered([100]), cluster="g")


def test_estimators_take_clusters_by_position():
    estimators = pytest.importorskip("ssanova.sklearn")
    data = scrambled(clustered([30] * 20))
    fitted = estimators.SSANOVARegressor("x + z").fit(
        data[["x", "z"]], data.y, cluster=data.g.reset_index(drop=True)
    )
    expected = ssanova.regression("y ~ x + z", data, cluster="g").predict(data)
    np.testing.assert_allclose(fitted.predict(data[["x", "z"]]), expected)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("nominal(unit)", {"cluster": "unit"}),
        ("name", {"cluster": "unit", "weights": "w"}),
        ("name", {"cluster": "pair"}),
        ("t + name + ar1(t, by=unit)", {}),
    ],
)
def test_the_clusters_own_effects_still_remove_their_confounding(terms, options):
    generator, (unit, t) = np.random.default_rng(0), np.divmod(np.arange(400), 10)
    level, x = generator.normal(size=40)[unit], generator.normal(size=400)
    rows = pd.DataFrame({"unit": unit, "pair": unit // 2, "t": t, "w": 1 + t % 2, "x": x + level})
    rows["name"], rows["y"] = "unit " + rows["unit"].astype(str), 4 * level - x
    rows["y"] += generator.normal(size=400)
    fit = ssanova.regression(f"y ~ linear(x) + {terms}", rows, **options)
    slope = fit.coefficients.query("term == 'linear(x)'")["estimate"].item()
    assert slope == pytest.approx(-1, abs=0.15)  # without those effects it is about +1.5
    assert "whole clusters" not in str(fit)
