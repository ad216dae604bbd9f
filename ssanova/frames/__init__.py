"""The one reader of frames: from a formula and a user's data to checked arrays."""

from ssanova.frames.decisions import class_codes, read_costs, read_priors
from ssanova.frames.distributed import lazily
from ssanova.frames.inputs import is_distributed
from ssanova.frames.new import NewRows, read_new
from ssanova.frames.reader import RowCheck
from ssanova.frames.schema import Schema, Variable
from ssanova.frames.training import Training, read_training
from ssanova.frames.uses import NO_CENSORING, SURVEY_ROLES, Censored, Role

__all__ = [
    "NO_CENSORING",
    "SURVEY_ROLES",
    "Censored",
    "NewRows",
    "Role",
    "RowCheck",
    "Schema",
    "Training",
    "Variable",
    "class_codes",
    "is_distributed",
    "lazily",
    "read_costs",
    "read_new",
    "read_priors",
    "read_training",
]
