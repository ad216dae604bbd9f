"""Small simulated fits, and a proof-reader of figures."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

import ssanova


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def people():
    rows = ssanova.datasets.simulated_cohort().head(1500)
    generator = np.random.default_rng(0)
    return rows.assign(
        sex=generator.choice(["female", "male"], len(rows)),
        town=generator.choice(["north", "east", "south"], len(rows), p=[0.5, 0.3, 0.2]),
        seen=pd.Timestamp("2011-03-01")
        + pd.to_timedelta(generator.integers(0, 3000, len(rows)), "D"),
        wait=pd.to_timedelta(generator.integers(0, 90 * 24, len(rows)), "h"),
        clinic=generator.integers(0, 40, len(rows)),
    )


@pytest.fixture(scope="session")
def risk_fit(people):
    return ssanova.polychotomous("outcome ~ age + hba1c * sbp + sex", people, lambdas=1e-4)


@pytest.fixture(scope="session")
def mean_fit(people):
    return ssanova.regression("sbp ~ age * sex + seen + wait + random(clinic)", people)


@pytest.fixture(scope="session")
def machine(people):
    return ssanova.msvm("outcome ~ gaussian(age, log10(hba1c/sbp))", people.head(250))


def _outline(text, renderer):
    """The corners of a text, slanted as it is, and without an annotation's leader."""
    angle = text.get_rotation()
    if angle % 90 == 0:
        return Text.get_window_extent(text, renderer).padded(-0.5).corners()[[0, 1, 3, 2, 0]]
    text.set_rotation(0)
    corners = Text.get_window_extent(text, renderer).padded(-0.5).corners()[[0, 1, 3, 2, 0]]
    text.set_rotation(angle)
    anchor = text.get_transform().transform(text.get_position())
    return Affine2D().rotate_deg_around(*anchor, angle).transform(corners)


@pytest.fixture
def proofread(monkeypatch):
    """Render a figure, fail if any texts overlap or leave it, and return them as printed."""
    drawn, draw = {}, Text.draw

    def spy(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[id(text)] = text

    monkeypatch.setattr(Text, "draw", spy)

    def check(figure):
        drawn.clear()
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        texts = [(t.get_text(), _outline(t, canvas.get_renderer())) for t in drawn.values()]
        for words, corners in texts:
            assert (corners >= 0).all() and (corners <= figure.bbox.max).all(), f"{words!r} leaves"
        boxes = [(w, c, *c.min(axis=0).tolist(), *c.max(axis=0).tolist()) for w, c in texts]
        for (a, first, *p), (b, second, *q) in combinations(boxes, 2):
            if p[0] < q[2] and q[0] < p[2] and p[1] < q[3] and q[1] < p[3]:
                assert not Path(first).intersects_path(Path(second)), f"{a!r} overlaps {b!r}"
        return [words.replace(r"\$", "$") for words, _ in texts]

    return check
