"""One model, written out for ssanova, mgcv and gss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.harness import Timing, timed_r

MGCV = "library(mgcv)"
GSS = "library(gss); set.seed(1)"  # gss draws its basis at random

# The rows to fit, and the rows to predict.
Split = tuple[pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class Model:
    """A response, smooth main effects and smooth two-way interactions."""

    response: str
    mains: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...] = ()

    @property
    def terms(self) -> list[str]:
        return [*self.mains, *map(":".join, self.pairs)]

    @property
    def formula(self) -> str:
        """The formula, which ssanova and gss write alike."""
        return f"{self.response} ~ {' + '.join(self.terms)}"

    def mgcv_terms(self, basis: str = "tp") -> str:
        mains = [f's({name}, bs = "{basis}")' for name in self.mains]
        return " + ".join(mains + [f"ti({first}, {second})" for first, second in self.pairs])


def _multinomial(model: Model, n_classes: int, optimizer: str) -> str:
    terms = model.mgcv_terms()
    if n_classes == 2:
        return f'gam({model.response} ~ {terms}, binomial, train, method = "REML")'
    logits = ", ".join([f"~ {terms}"] * (n_classes - 1))
    family = f"multinom(K = {n_classes - 1})"
    return f"gam(list({model.response} {logits}), {family}, train, optimizer = {optimizer})"


def _coded(model: Model, frame: pd.DataFrame, classes: pd.Index) -> pd.DataFrame:
    codes = classes.get_indexer(pd.Index(frame[model.response]))
    return frame[list(model.mains)].assign(**{model.response: codes})


def _largest_first(model: Model, frame: pd.DataFrame) -> pd.Index:
    """Order the classes so that mgcv's baseline is the largest, as ssanova's is."""
    return pd.Index(list(frame[model.response].value_counts().index))


def time_mgcv_classes(
    model: Model, frame: pd.DataFrame, limit: float, optimizer: str = '"efs"'
) -> Timing:
    """Time mgcv's multinomial fit; `optimizer` is R code."""
    classes = _largest_first(model, frame)
    job = _multinomial(model, len(classes), optimizer)
    return timed_r(job, {"train": _coded(model, frame, classes)}, setup=MGCV, limit=limit)


def mgcv_probabilities(model: Model, splits: Sequence[Split]) -> list[pd.DataFrame | None]:
    """Fit mgcv to each split, all in one R process, and predict; None where its fit failed."""
    orders = [_largest_first(model, train) for train, _ in splits]
    frames = {}
    for index, ((train, test), classes) in enumerate(zip(splits, orders, strict=True)):
        frames[f"train{index}"] = _coded(model, train, classes)
        frames[f"test{index}"] = test[list(model.mains)]
    n_classes = len(orders[0])
    job = f"""lapply(0:{len(splits) - 1}, function(index) {{
        train <- get(paste0("train", index))
        fit <- try({_multinomial(model, n_classes, '"efs"')})
        if (inherits(fit, "try-error")) return(NULL)
        p <- predict(fit, get(paste0("test", index)), type = "response")
        unname({"cbind(1 - p, p)" if n_classes == 2 else "p"})
    }})"""
    predicted = timed_r(job, frames, setup=MGCV, report="fit", runs=1).value
    return [
        pd.DataFrame(np.array(rows, dtype=float), index=test.index, columns=classes)
        if rows
        else None
        for rows, (_, test), classes in zip(predicted, splits, orders, strict=True)
    ]


def regression_code(peer: str, model: Model, family: str) -> tuple[str, str]:
    """Return the R set-up of "gss", "gam" or "bam", and the code that fits it to `train`."""
    if peer == "gss":
        fitter = "ssanova(" if family == "gaussian" else f'gssanova(family = "{family}", '
        return GSS, f"{fitter}{model.formula}, data = train)"
    if peer == "gam":
        formula = f"{model.response} ~ {model.mgcv_terms()}"
        return MGCV, f'gam({formula}, {family}, train, method = "REML")'
    formula = f"{model.response} ~ {model.mgcv_terms('cr')}"
    return MGCV, f"bam({formula}, {family}, train, discrete = TRUE)"
