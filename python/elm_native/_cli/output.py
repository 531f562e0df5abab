"""Results on standard output; notes and progress on standard error."""

import contextlib
import json
import math
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .._base.extras import import_extra
from .._base.files import check_writable, replacing
from .._base.labels import printable, readable
from .._base.progress import Progress, reporting
from .flags import in_flags

_PLOT_FORMATS = ("png", "svg", "pdf")


def aligned(rows: Sequence[Sequence[object]], *, text_columns: int = 1) -> list[str]:
    """The lines of a table. Its first `text_columns` are aligned left, and the rest right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]


def table_of(entries: list[dict[str, Any]]) -> list[str]:
    """The lines of a table with a row for each entry."""
    rows = [
        [readable(value) if isinstance(value, float) else value for value in each.values()]
        for each in entries
    ]
    return aligned([[name.replace("_", " ") for name in entries[0]], *rows])


def as_json(value: Any) -> str:
    """JSON has no NaN or infinity: they become null."""

    def plain(item: Any) -> Any:
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, dict):
            return {key: plain(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return [plain(each) for each in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(plain(value), default=str)


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {printable(in_flags(note))}", file=sys.stderr)


def show(
    options: Namespace, lines: Iterable[str], result: dict[str, Any], notes: Sequence[str] = ()
) -> None:
    """Prints the result as JSON or as lines. Its notes go to standard output with it."""
    notes = list(map(in_flags, notes))
    if options.json:
        print(as_json(result | {"notes": notes}))
    else:
        print(*map(printable, lines), *(f"note: {printable(note)}" for note in notes), sep="\n")
    sys.stdout.flush()


@contextlib.contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """The list gets the library's distinct warnings as they come."""
    notes: list[str] = []

    def add(message: Warning | str, *_: Any, **__: Any) -> None:
        text = in_flags(str(message))
        text = text[:1].lower() + text[1:]
        notes.extend([] if text in notes else [text])

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = add
        yield notes


def progress_of(options: Namespace) -> contextlib.AbstractContextManager[Progress]:
    return reporting("auto" if options.progress is None else options.progress)


def check_output(path: str | None, *inputs: str) -> None:
    """Refuses an output that cannot be written or is also an input. Call it before long work."""
    if path is None:
        return
    check_writable(Path(path))
    for name in inputs:
        if os.path.exists(path) and os.path.exists(name) and os.path.samefile(path, name):
            raise ValueError(f"{path} is also an input, and would be lost. Choose another name.")


@contextlib.contextmanager
def plotting(path: str | None, *inputs: str) -> Iterator[Any]:
    """A figure that is saved at the end, or None if no plot is wanted."""
    if path is None:
        yield None
        return
    kind = Path(path).suffix[1:].lower()
    if kind not in _PLOT_FORMATS:
        raise ValueError(f"--plot {path} must end in .png, .svg or .pdf.")
    check_output(path, *inputs)
    matplotlib = import_extra("matplotlib", "--plot", "cli")
    # A label may hold dollar signs, which must not be read as mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = import_extra("matplotlib.figure", "--plot", "cli").Figure(layout="constrained")
        yield figure
        with replacing(Path(path)) as file, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            figure.savefig(file, format=kind, dpi=120)
        # Only the first warning is shown, since a font warns of each character that it lacks.
        tell(f"in the plot: {each.message}" for each in caught[:1])
