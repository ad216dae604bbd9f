"""The errors and warnings that users can catch."""

import sys
import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class FormulaError(ValueError):
    """The formula is malformed, or asks for something that cannot be fitted."""


class DataError(ValueError):
    """The data or an option cannot be used as given."""


class DataWarning(UserWarning):
    """Rows were dropped, or new rows lie outside the training range."""


class ConvergenceWarning(UserWarning):
    """A fit or a search stopped at a limit, before it had converged."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn from the caller's own line, however deep in the package the cause lies."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
