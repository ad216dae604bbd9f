"""Rerun gss and mgcv, store their answers, and rewrite the tables of docs/agreement.md.

python -m tests.agreement.regenerate            needs Rscript, with gss, mgcv and jsonlite
python -m tests.agreement.regenerate --tables   the tables alone, from the stored answers
"""

import argparse
import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.agreement import cases, compare
from tests.agreement.compare import ANSWERS, answer, distance, fit, fit_matched, reml_rises, stored
from tests.agreement.default_cases import DEFAULTS
from tests.agreement.frames import compared_rows, frame

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs" / "agreement.md"


def ask_r():
    with TemporaryDirectory() as folder:
        jobs, asked, answered = [], Path(folder, "jobs.json"), Path(folder, "answers.json")
        for case in cases.MATCHED + DEFAULTS:
            table = Path(folder, f"{case.table}.csv")
            frame(case.table).to_csv(table, index=False)
            rows = compared_rows(case.table).tolist()
            jobs.append({"name": case.name, "code": case.code, "table": str(table), "rows": rows})
        asked.write_text(json.dumps(jobs), "utf-8")
        subprocess.run(["Rscript", HERE / "peers.R", asked, answered], check=True)
        text = answered.read_text("utf-8")
    ANSWERS.write_text(text.replace("},", "},\n"), "utf-8")


def matched_table():
    yield "case", "data", "formula", "peer", "largest distance", "largest error in SE"
    for case in cases.MATCHED:
        found = compare.matched_distance(case)
        yield *_described(case), f"{found.largest:.0e}", f"{found.se_error:.0e}"


def criteria_table():
    yield "criterion", "case", "peer", "ssanova's value", "the peer's"
    for case in [cases.CLASSIC_GACV, *cases.GCV, *cases.INTERACTIONS]:
        values = fit_matched(case).tuning.value, answer(case)["score"]
        name = "`gacv-classic`" if case is cases.CLASSIC_GACV else "GCV"
        yield name, case.name, case.peer, *(f"{value:.8f}" for value in values)
    for case in cases.REML:
        yield "rise in `reml`", case.name, case.peer, *(f"{x:.5f}" for x in reml_rises(case))


def same_criterion_table():
    yield "case", "criterion", "peer", "typical distance", "largest", "our edf"
    for case in cases.SAME_CRITERION:
        ours = compare.fit_same_criterion(case)
        found = distance(case, ours)
        name = f"`{case.options['criterion']}`" if "criterion" in case.options else "GCV"
        figures = f"{found.typical:.2f}", f"{found.largest:.2f}", f"{ours.edf:.1f}"
        yield case.name, name, case.peer, *figures


def defaults_table():
    yield "case", "data", "formula", "peer", "typical distance", "largest", "median SE ratio"
    for case in DEFAULTS:
        found = distance(case, fit(case))
        figures = found.typical, found.largest, np.median(found.se_ratios)
        yield *_described(case), *(f"{figure:.2f}" for figure in figures)


def _described(case):
    return case.name.removesuffix(f" ({case.peer})"), case.table, f"`{case.formula}`", case.peer


def _markdown(rows):
    header, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def write_tables():
    versions = ", ".join(f"{name} {version}" for name, version in stored()["versions"].items())
    parts = {
        "versions": f"The stored answers are those of {versions}.",
        "matched": _markdown(matched_table()),
        "criteria": _markdown(criteria_table()),
        "same criterion": _markdown(same_criterion_table()),
        "defaults": _markdown(defaults_table()),
    }
    page = re.sub(
        r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}\n{parts[found[2]]}\n\n{found[3]}",
        PAGE.read_text("utf-8"),
        flags=re.DOTALL,
    )
    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", action="store_true", help="keep the stored answers; needs no R")
    if not parser.parse_args().tables:
        ask_r()
    write_tables()
