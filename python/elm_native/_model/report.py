"""What a fit did."""

from dataclasses import dataclass

from .._base.immutable import Immutable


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

    def __str__(self) -> str:
        solver = self.solver + (", dual form" if self.dual else "")
        solver += f", {self.precision} products" if self.precision not in (None, "qr") else ""
        chosen = (
            f", the best of {len(self.alpha_path)} by {self.criterion}" if self.criterion else ""
        )
        lines = [
            ("task", self.task),
            ("data", f"{self.n_samples} rows, {self.n_columns} columns"),
            ("scale", self.scale),
            ("hidden", f"{self.hidden}, {self.dtype}"),
            ("weights", f"{self.fixed_connections:,} fixed, {self.trained_connections:,} trained"),
            ("alpha", f"{self.alpha:.3g}{chosen}"),
            ("solver", solver if self.rank is None else f"{solver}, rank {self.rank}"),
            ("error", f"{describe_error(self)}, from {self.n_held_out} rows left out in turn"),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join(f"{name:<8} {value}" for name, value in lines)


def describe_error(report: Report) -> str:
    if report.estimated_error is None:
        return "unknown"
    if report.task == "regression":
        return f"RMSE {report.estimated_error:.3g}"
    return f"{report.estimated_error:.1%} wrong"
