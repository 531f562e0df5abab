"""What a fit did."""

from dataclasses import dataclass

from .._base.immutable import Immutable
from .._base.labels import percent, printable, readable

# For each kind of validation, the rows that it rests on.
_JUDGES = {
    "leave-one-out": "rows left out in turn",
    "cross-validation": "rows left out in folds",
    "other groups": "rows left out with their groups",
    "later rows": "later rows, predicted from earlier ones",
    "later rows of other groups": "later rows, predicted from earlier ones of other groups",
    "prequential": "rows predicted before they were learnt",
}


@dataclass(frozen=True)
class Report(Immutable):
    """What was inferred, chosen and run. Print it for a summary."""

    task: str
    n_samples: int
    n_columns: int
    scale: str
    hidden: str
    dtype: str
    fixed_connections: int
    trained_connections: int
    fit_intercept: bool
    solver: str
    dual: bool
    rank: int | None
    alpha: float
    criterion: str | None
    alpha_path: tuple[float, ...]
    error_path: tuple[float, ...]
    estimated_error: float | None
    n_held_out: int
    notes: tuple[str, ...]
    precision: str | None = None  # Of H'H: "int16", "float32", "float64", or "qr" if never formed.
    validation: str = "leave-one-out"  # A key of `_JUDGES`.
    # The error of the best constant, on the same rows as `estimated_error`.
    baseline_error: float | None = None
    loss: str = "squared"
    # The log loss of classes or the deviance of counts, and that of the best constant.
    estimated_loss: float | None = None
    baseline_loss: float | None = None

    def __str__(self) -> str:
        solver = self.solver + (", dual form" if self.dual else "")
        solver += f", {self.precision} products" if self.precision not in (None, "qr") else ""
        how = f"the best of {len(self.alpha_path)}" if len(self.alpha_path) > 1 else "chosen"
        chosen = f", {how} by {self.criterion}" if self.criterion else ""
        lines = [
            ("task", self.task),
            ("loss", self.loss),
            ("data", f"{self.n_samples:,} rows, {self.n_columns} columns"),
            ("scale", self.scale),
            ("hidden", f"{self.hidden}, {self.dtype}"),
            ("weights", f"{self.fixed_connections:,} fixed, {self.trained_connections:,} trained"),
            ("alpha", f"{readable(self.alpha, 3)}{chosen}"),
            ("solver", solver if self.rank is None else f"{solver}, rank {self.rank}"),
            ("error", f"{describe_error(self)}, from {describe_judges(self)}"),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join(f"{name:<8} {printable(value)}" for name, value in lines)


def describe_judges(report: Report) -> str:
    return f"{report.n_held_out:,} {_JUDGES[report.validation]}"


def describe_error(report: Report) -> str:
    if report.estimated_error is None:
        return "unknown"
    if report.task == "regression":
        return f"RMSE {readable(report.estimated_error, 3)}"
    return f"{percent(report.estimated_error)} wrong"
