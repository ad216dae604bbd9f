"""The progress bar of a fit."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str], None]  # called once per unit of work, with what is going on

_QUIET_SECONDS = 1.0


def silent(_: str) -> None:
    """Report nothing."""


@contextmanager
def progress_bar(progress: bool | None, title: str) -> Iterator[Report]:
    """`None` shows a bar after a second, on a terminal or in a notebook; a bool overrides that."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if progress is False or (progress is None and not is_watched):
        yield silent
        return
    from tqdm import tqdm

    delay = 0.0 if progress else _QUIET_SECONDS
    with tqdm(desc=title, unit=" steps", delay=delay, leave=bool(progress)) as bar:

        def report(status: str) -> None:
            bar.set_postfix_str(status, refresh=False)
            bar.update()

        yield report
