"""Save each case in the current format, with its answers, for later releases to open.

Run `python -m tests.storage.make_files` when the format's version is raised. The folders of
versions that have been released must stay as they are.
"""

import gzip
import json
import zipfile
from pathlib import Path

import pandas as pd

import ssanova
from tests.storage.answers import answers
from tests.storage.cases import CASES, KERNELS, simulate

FILES = Path(__file__).with_name("files")


def kept_people(name):
    """The rows that the kept answers are about. NumPy's random streams may change; these cannot."""
    people = pd.read_csv(FILES / "people.csv", parse_dates=["when"], encoding="utf-8")
    people["lag"] = pd.to_timedelta(people["lag"])
    if name == "risks_durations":
        people["years"] = pd.to_timedelta(people["years"], unit="D")
        people["kind"] = people["kind"].where(people["kind"] != "r")
    return people


def kept_answers(path):
    return json.loads(gzip.decompress(path.with_suffix(".json.gz").read_bytes()))


def main():
    if not (FILES / "people.csv").exists():
        simulate().head(40).to_csv(FILES / "people.csv", index=False, float_format="%.4f")
    for name, make in CASES.items():
        path = FILES / f"{name}.ssanova"
        fit = make()
        try:
            fit.save(path)
        except ssanova.DataError:
            fit.save(path, include_rows=True)
        with zipfile.ZipFile(path) as archive:
            folder = FILES / f"format-{json.loads(archive.read('fit.json'))['version']}"
        folder.mkdir(exist_ok=True)
        path = path.replace(folder / path.name)
        found = json.dumps(answers(ssanova.load(path, KERNELS), kept_people(name)))
        path.with_suffix(".json.gz").write_bytes(gzip.compress(found.encode(), mtime=0))


if __name__ == "__main__":
    main()
