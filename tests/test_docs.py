"""The manual's examples run, and its links lead somewhere.

An example that needs a network or a cluster is fenced as `py`, not `python`, and is not run.
"""

import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import ssanova

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(text_of(p))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    namespace = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ssanova.DataWarning)
        warnings.simplefilter("error", ssanova.ConvergenceWarning)
        for example in EXAMPLE.findall(text_of(page)):
            exec(compile(example, page.name, "exec"), namespace)
            plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
