"""Opening the table of a command: to learn how to read it, or as a model already does."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._data.columns import MOST_ONE_HOT_CATEGORIES, Category, Column, Conventions, Number, SetAside
from .._data.columns.amounts import read_amount
from .._data.columns.containers import Cells, absent, as_array, read_cells
from .._data.columns.recognise import Recogniser, usual_decimal
from .._data.columns.strings import Strings, tidy
from .._data.columns.survey import Survey
from .._data.learn_schema import check_some_input
from .._format.table_model import NamedColumn, Reading
from .._stream.first_rows import rows_of_a_sample
from .column_notes import notes_on_codes, notes_on_words
from .column_reader import ColumnReader, RowSample, cells_of
from .dataset import Dataset
from .headings import find_columns, headings
from .model_file import Opened
from .reading.arrays import is_blank
from .reading.base import ReadOptions, Table, name_key, numbered_names
from .reading.files import open_table
from .targets import target_kind

_MOST_INPUTS = 50_000
_GLIMPSED_ROWS = 2000


@dataclass(frozen=True)
class Learnt:
    reading: Reading
    dataset: Dataset
    set_aside: dict[str, SetAside]
    notes: list[str]


def _open(
    options: Namespace,
    wanted: Sequence[str],
    reading: Reading | None = None,
    is_header: Callable[[list[Any]], bool] | None = None,
) -> contextlib.AbstractContextManager[Table]:
    told = ReadOptions(
        encoding=options.encoding,
        separator=options.separator,
        decimal=options.decimal,
        sheet=options.sheet,
        has_header=not options.no_header and (is_header or True),
        missing_codes=(*options.na, *(reading.missing_codes if reading else ())),
        in_seconds=reading is None or reading.in_seconds,
    )
    return open_table(options.data, told, wanted)


class _FirstPass:
    """Samples of some columns, which show how they are written. A target has a sample of its own,
    of the cells that are filled, since those may be few."""

    def __init__(
        self, table: Table, options: Namespace, positions: list[int], targets: list[int]
    ) -> None:
        self.table, self._names = table, headings(table)
        positions = list(dict.fromkeys(positions + targets))
        rows = RowSample(rows_of_a_sample(len(positions)))
        self._labels = {at: RowSample(rows_of_a_sample(1)) for at in targets}
        for chunk in table.chunks():
            rows.add([chunk.columns[at] for at in positions])
            for at, sample in self._labels.items():
                sample.add([chunk.columns[at].filter(~is_blank(chunk.columns[at]))])
        self.n_rows = rows.n_rows
        self.cells = {
            at: self._read(at, each) for at, each in zip(positions, rows.columns(), strict=True)
        }
        self.labels = {at: self._read(at, each.columns()[0]) for at, each in self._labels.items()}
        self.surveys = {
            self._names[at]: Survey(
                cells.take(np.arange(0, len(cells), -(-len(cells) // _GLIMPSED_ROWS)))
            )
            for at, cells in self.cells.items()
            if isinstance(cells, Strings)
        }
        self.conventions = Conventions(True, options.decimal, options.dates, table.separator)

    def _read(self, at: int, arrow: Any) -> Cells:
        return read_cells(self._names[at], cells_of(self.table, at, arrow))

    def beside(self, at: int, earlier: str | None = None) -> Conventions:
        """`earlier` is the decimal mark that serves if no other column shows one."""
        return replace(
            self.conventions, usual_decimal=usual_decimal(self.surveys, self._names[at]) or earlier
        )

    def weight(self, at: int) -> NamedColumn:
        name, cells = self._names[at], self.cells[at]
        kind = Recogniser(False, self.beside(at), kept=[name]).kinds({name: cells})[name]
        if not isinstance(kind, Number):
            raise ValueError(f"The column of --weight, {name!r}, must hold numbers.")
        return NamedColumn(name, kind)

    def dataset(
        self, inputs: list[ColumnReader], targets: dict[int, NamedColumn], imputes: bool
    ) -> Dataset:
        counts = [
            self._labels[at].n_rows
            * np.mean(~absent(as_array(each.column.parse(each.name, self.labels[at]))))
            for at, each in targets.items()
            if self._labels[at].n_rows
        ]
        readers = [
            ColumnReader(self.table, at, each.name, each.column) for at, each in targets.items()
        ]
        return Dataset(
            self.table, self.n_rows, round(min(counts, default=0)), inputs, readers, imputes
        )


def _kinds(
    first: _FirstPass,
    options: Namespace,
    others: list[int],
    kept: set[int],
    coded: set[int],
    y: Any,
) -> dict[int, Column]:
    names = headings(first.table)
    find_columns(first.table, [names[at] for at in others if names.count(names[at]) > 1][:1])
    monotone = find_columns(first.table, [name for name, _ in getattr(options, "monotone", ())])
    recogniser = Recogniser(
        automatic=getattr(options, "hidden", None) == "auto",
        conventions=replace(first.conventions, usual_decimal=usual_decimal(first.surveys)),
        n_whole=first.n_rows,
        targets=y,
        kept={names[at] for at in (*kept, *monotone)},
        quantities={names[at] for at in monotone},
        categorical={names[at] for at in coded},
    )
    kinds = recogniser.kinds({names[at]: first.cells[at] for at in others})
    return {at: kinds[names[at]] for at in others}


def _check_size(inputs: Iterable[Column]) -> None:
    count = sum(min(each.n_inputs or 1, MOST_ONE_HOT_CATEGORIES) for each in inputs)
    if count > _MOST_INPUTS:
        raise ValueError(
            f"The columns and their categories make {count:,} inputs, and the limit is "
            f"{_MOST_INPUTS:,}."
        )


@contextlib.contextmanager
def learning(options: Namespace, *, imputes: bool) -> Iterator[Learnt]:
    with _open(options, options.target or []) as table:
        if not (options.target or table.target):
            options.refuse("the following arguments are required: --target")
        names, targets = headings(table), find_columns(table, options.target or [table.target])
        if len(set(targets)) < len(targets):
            raise ValueError("--target names one column twice.")
        dropped, kept, coded = (
            set(find_columns(table, each))
            for each in (options.drop, options.keep, options.categorical)
        )
        if len(grouping := find_columns(table, options.group)) > 1:
            raise ValueError("--group takes one column. Name the one with the largest groups.")
        if set(grouping) & set(targets):
            raise ValueError("--group names the target. Name the column of the subjects.")
        if set(weighting := find_columns(table, options.weight)) & set(targets) or weighting[1:]:
            raise ValueError("--weight takes one column, which is not the target.")
        reasons = dict.fromkeys(table.row_names, "it holds row names")
        reasons |= dict.fromkeys(grouping, "it holds the groups") | dict.fromkeys(
            weighting, "it holds the weights"
        )
        reasons = {at: why for at, why in reasons.items() if at not in kept | coded}
        reasons |= dict.fromkeys(dropped, "--drop names it")
        others = [at for at in range(len(names)) if at not in reasons and at not in targets]

        first = _FirstPass(table, options, others + weighting, targets)
        has_classes = len(targets) == 1 and targets[0] in table.categorical | coded
        task = "classification" if has_classes and options.task == "auto" else options.task
        named = {
            at: NamedColumn(
                names[at], target_kind(names[at], first.labels[at], task, first.beside(at))
            )
            for at in targets
        }
        y = as_array(named[targets[0]].column.parse(names[targets[0]], first.cells[targets[0]]))
        kinds = _kinds(first, options, others, kept | coded, coded | table.categorical, y)
        kinds |= {at: SetAside(why) for at, why in reasons.items() if at not in targets}
        inputs = {at: kind for at, kind in kinds.items() if not isinstance(kind, SetAside)}
        # A column with neither heading nor content is only a spacer, and is not reported.
        set_aside = {
            names[at]: kind
            for at, kind in sorted(kinds.items())
            if isinstance(kind, SetAside) and (table.names[at] or kind.reason != "it is empty")
        }
        check_some_input({names[at]: kind for at, kind in inputs.items()} or set_aside)
        _check_size(inputs.values())

        weight = first.weight(weighting[0]) if weighting else None
        decimal = options.decimal or usual_decimal(first.surveys)
        reading = Reading(
            tuple(named.values()),
            table.by_position,
            table.separator,
            decimal,
            tuple(options.na),
            weight=weight,
        )
        readers = [ColumnReader(table, at, names[at], kind) for at, kind in inputs.items()]
        dataset = replace(first.dataset(readers, named, imputes), has_classes=has_classes)
        if weight:
            dataset.weights = ColumnReader(table, weighting[0], weight.name, weight.column)
        for at in grouping:
            dataset.groups = ColumnReader(table, at, names[at], Category((), is_loose=True))
        notes = []
        for at, kind in (inputs | {at: each.column for at, each in named.items()}).items():
            notes += notes_on_codes(names[at], kind, first.cells[at])
            notes += notes_on_words(
                names[at], kind, first.surveys.get(names[at]), at in coded | table.categorical
            )
        del first
        yield Learnt(reading, dataset, set_aside, notes)


def _input_positions(table: Table, opened: Opened, targets: list[int]) -> dict[str, int]:
    reading, names = opened.reading, list(opened.columns)
    used = [name for name, kind in opened.columns.items() if not isinstance(kind, SetAside)]
    if not (reading.by_position or table.by_position):
        return dict(zip(used, find_columns(table, used), strict=True))
    if not table.by_position and list(table.names[: len(names)]) != names:
        table.notes["header"] = (
            "the first row is taken for a header; if it is data, pass --no-header"
        )
    others = [at for at in range(len(table.names)) if at not in targets]
    if len(others) in (len(names), len(used)):
        places = dict(zip(names if len(others) == len(names) else used, others, strict=True))
        return {name: places[name] for name in used}
    if (
        reading.by_position
        and reading.targets[0].name
        and all(int(name) < len(table.names) for name in used)
    ):
        return {name: int(name) for name in used}
    raise ValueError(
        f"The model takes {len(names)} columns, and the table has {len(others)}. Without names on "
        "both sides, they must be the same columns in the same order."
    )


def _is_header(opened: Opened, cells: list[Any]) -> bool:
    """For a model whose columns have no names: whether a first row holds no value that it knows."""
    texts = tuple(tidy(each) for each in cells if tidy(each))
    labels = {
        label
        for each in opened.columns.values()
        if isinstance(each, Category)
        for label in each.labels
    }
    is_numbered = (
        texts[: len(opened.columns)] == numbered_names(len(opened.columns)) and len(texts) > 1
    )
    n_known = sum(text in labels or read_amount(text) is not None for text in texts)
    return is_numbered or 2 * n_known < len(texts)


@contextlib.contextmanager
def applying(
    options: Namespace, opened: Opened, *, labelled: bool, weighted: bool | None = False
) -> Iterator[Dataset]:
    """With `weighted`, the rows have the weights that the options or the reading name. If it is
    None, the table need not have the reading's."""
    reading, given = opened.reading, [] if weighted is False else options.weight[-1:]
    weight_names = given or (
        [reading.weight.name] if weighted is not False and reading.weight else []
    )
    target_names = (options.target or [each.name for each in reading.targets]) if labelled else []
    if labelled and (len(target_names) != len(reading.targets) or not all(target_names)):
        count = len(reading.targets)
        raise ValueError(
            f"Name the column with the true values: pass --target{f' {count} times' * (count > 1)}."
        )
    is_open = reading.by_position and all(name.lstrip("-").isdigit() for name in target_names)
    is_header = partial(_is_header, opened) if is_open else None
    with _open(options, [*opened.columns, *target_names], reading, is_header) as table:
        if weighted is None and not given:
            present = set(map(name_key, table.names))
            weight_names = [name for name in weight_names if name_key(name) in present]
        targets, weighting = find_columns(table, target_names), find_columns(table, weight_names)
        positions = _input_positions(table, opened, targets)
        first = _FirstPass(table, options, [*positions.values(), *weighting], targets)
        is_alike = reading.separator == table.separator or len(table.names) == 1

        def settled(name: str, kind: Column, at: int) -> Column:
            cells = first.labels.get(at, first.cells[at])
            kind = (
                kind.settled(name, cells, first.beside(at, reading.decimal if is_alike else None))
                if len(cells)
                else kind
            )
            table.notes.update({note: note for note in notes_on_codes(name, kind, first.cells[at])})
            return kind

        inputs = [
            ColumnReader(table, at, name, settled(name, opened.columns[name], at))
            for name, at in positions.items()
        ]
        named = {
            at: NamedColumn(name, settled(name, each.column, at))
            for at, name, each in zip(targets, target_names, reading.targets, strict=False)
        }
        dataset = replace(first.dataset(inputs, named, opened.imputes), is_new=True)
        for at in weighting:
            weight = first.weight(at) if given or not reading.weight else reading.weight
            dataset.weights = ColumnReader(
                table, at, weight.name, settled(weight.name, weight.column, at)
            )
        yield dataset
