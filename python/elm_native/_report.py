"""What a fit did."""

from dataclasses import dataclass

from ._state import Saveable


@dataclass(frozen=True)
class Report(Saveable, kind="report"):
    """What was inferred, chosen and run. Print it for a summary."""

    task: str
    n_samples: int
    n_inputs: int
    scale: str
    hidden: str
    dtype: str
    alpha: float
    solver: str
    dual: bool
    rank: int | None
    notes: tuple[str, ...]

    def __str__(self) -> str:
        solver = self.solver + (", dual form" if self.dual else "")
        lines = [
            ("task", self.task),
            ("data", f"{self.n_samples} rows, {self.n_inputs} inputs"),
            ("scale", self.scale),
            ("hidden", f"{self.hidden}, {self.dtype}"),
            ("alpha", f"{self.alpha:.3g}"),
            ("solver", solver if self.rank is None else f"{solver}, rank {self.rank}"),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join(f"{name:<8} {value}" for name, value in lines)
