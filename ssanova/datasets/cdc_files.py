"""CDC's NHANES files: their addresses, their formats, and a cache that holds only sound ones."""

import io
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ssanova.errors import DataError
from ssanova.progress import Report

_SURVEY_SERVER = "https://wwwn.cdc.gov"
_MORTALITY_SERVER = "https://ftp.cdc.gov"
_RETRIES = 2

_CARD = 80  # a transport file is whole cards of this many bytes, the last padded with blanks
_FIRST_CARD = b"HEADER RECORD*******LIBRARY HEADER RECORD"
_OBSERVATIONS_CARD = b"HEADER RECORD*******OBS     HEADER RECORD"
_COLUMN_DESCRIPTION = np.dtype([("kind", "V4"), ("width", ">i2"), ("rest", "V134")])  # from card 9

# Counted from 0, the end excluded.
_MORTALITY_FIELDS = {
    "SEQN": (0, 6),
    "ELIGSTAT": (14, 15),
    "MORTSTAT": (15, 16),
    "UCOD_LEADING": (16, 19),
    "PERMTH_EXM": (45, 48),
}


@dataclass(frozen=True)
class CdcFile:
    """`parse` gives the file's table, indexed by respondent, or a ValueError if it is unsound."""

    url: str
    parse: Callable[[bytes], pd.DataFrame]

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def survey_file(cycle: str, stem: str, columns: Sequence[str]) -> CdcFile:
    """These columns of a SAS transport file."""
    url = f"{_SURVEY_SERVER}/Nchs/Data/Nhanes/Public/{cycle[:4]}/DataFiles/{stem}.xpt"
    return CdcFile(url, lambda content: _parse_transport(content, columns))


def mortality_file(cycle: str, respondents: pd.Index) -> CdcFile:
    """A cycle's fixed-width mortality file, which has a line for each of its respondents."""
    folder = f"{_MORTALITY_SERVER}/pub/Health_Statistics/NCHS/datalinkage/linked_mortality"
    url = f"{folder}/NHANES_{cycle.replace('-', '_')}_MORT_2019_PUBLIC.dat"
    return CdcFile(url, lambda content: _parse_mortality(content, respondents))


def read_from_folder(file: CdcFile, folder: Path) -> pd.DataFrame:
    """Read a file whatever the case of its name, which CDC has changed over the years."""
    paths = {path.name.lower(): path for path in folder.iterdir()}
    if file.name.lower() not in paths:
        raise DataError(f"{folder} has no {file.name}; save it there from {file.url}")
    path = paths[file.name.lower()]
    try:
        return file.parse(path.read_bytes())
    except ValueError as error:
        raise DataError(f"{path} cannot be used: {error}; replace it from {file.url}") from error


def download(file: CdcFile, cache: Path | None, timeout: float, report: Report) -> pd.DataFrame:
    """Read a file from the cache, fetching it first if it is not there."""
    import pooch

    def fetch_and_check(url: str, temporary: str, fetcher: object) -> None:
        # pooch moves the file into the cache only if this returns, and otherwise tries again.
        report(file.name)
        pooch.HTTPDownloader(timeout=timeout, chunk_size=1 << 16)(url, temporary, fetcher)
        file.parse(Path(temporary).read_bytes())

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    folder = cache or pooch.os_cache("ssanova") / "nhanes"
    folder.mkdir(parents=True, exist_ok=True)
    fetcher = pooch.Pooch(
        folder, "", {file.name: None}, urls={file.name: file.url}, retry_if_failed=_RETRIES
    )
    pooch.get_logger().addFilter(is_warning)  # its notices would break up the progress bar
    try:
        fetcher.fetch(file.name, downloader=fetch_and_check)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"could not download {file.url} in {_RETRIES + 1} attempts: {error}. Try again later, "
            "or save CDC's files in a folder and pass it as source="
        ) from error
    finally:
        pooch.get_logger().removeFilter(is_warning)
    return read_from_folder(file, folder)


def _parse_transport(content: bytes, columns: Sequence[str]) -> pd.DataFrame:
    if not content.startswith(_FIRST_CARD):
        raise ValueError(f"it is not a SAS transport file, but begins {content[:40]!r}")
    observations = content.partition(_OBSERVATIONS_CARD)[2][_CARD - len(_OBSERVATIONS_CARD) :]
    if len(observations) < _CARD or len(content) % _CARD:
        raise ValueError("it is cut off")
    table = pd.read_sas(io.BytesIO(content), format="xport", encoding="latin-1")
    descriptions = np.frombuffer(content, _COLUMN_DESCRIPTION, table.shape[1], offset=8 * _CARD)
    if observations[len(table) * int(descriptions["width"].sum()) :].strip(b" "):
        raise ValueError("it is cut off inside a row")
    if absent := [name for name in ("SEQN", *columns) if name not in table.columns]:
        raise ValueError(f"it has no column {absent[0]}")
    # pandas reads a transport file's zero as 5.4e-79.
    return table.set_index(table["SEQN"].astype("int64"))[list(columns)].round(12)


def _parse_mortality(content: bytes, respondents: pd.Index) -> pd.DataFrame:
    if not content[:1].isdigit():
        raise ValueError(f"it is not a mortality file, but begins {content[:40]!r}")
    table = pd.read_fwf(
        io.BytesIO(content),
        colspecs=list(_MORTALITY_FIELDS.values()),
        names=list(_MORTALITY_FIELDS),
        na_values=".",
        dtype=float,
    )
    # Lines differ in length, so only the line end shows that the last number is whole.
    if not content.endswith(b"\n") or not respondents.isin(table["SEQN"]).all():
        raise ValueError("it is cut off, or belongs to another cycle")
    return table.set_index(table.pop("SEQN").astype("int64"))
