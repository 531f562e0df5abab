"""Opening the table of a command: to learn how to read it, or as a model already does."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .._data.learn_schema import MOST_ONE_HOT_CATEGORIES
from .._format.table_model import Column, Reading
from .reading.base import ReadOptions, Table
from .reading.columns import (
    find_columns,
    headings,
    input_column,
    likely_missing_code,
    listed,
    reason_to_set_aside,
    target_column,
)
from .reading.convert import Converter, converters
from .reading.dataset import Dataset
from .reading.files import open_table
from .reading.survey import Profile, Survey, survey

_MOST_INPUTS = 50_000


@dataclass(frozen=True)
class Learnt:
    reading: Reading
    dataset: Dataset
    set_aside: dict[str, str]
    notes: list[str]


def _open(
    options: Namespace, wanted: Sequence[str], reading: Reading | None = None
) -> contextlib.AbstractContextManager[Table]:
    told = ReadOptions(
        encoding=options.encoding,
        separator=options.separator,
        decimal=options.decimal,
        sheet=options.sheet,
        header=not options.no_header,
        missing_codes=(*options.na, *(reading.missing_codes if reading else ())),
        in_seconds=reading is None or reading.in_seconds,
    )
    return open_table(options.data, told, wanted)


def _dataset(
    table: Table,
    found: Survey,
    reading: Reading,
    positions: list[int],
    options: Namespace,
    imputes: bool,
    weighting: list[int],
) -> Dataset:
    """`positions` are those of the inputs and the targets, and `weighting` that of any weights."""
    made = converters(
        (
            *reading.inputs,
            *reading.targets,
            *([reading.weight] if reading.weight and weighting else []),
        ),
        positions + weighting,
        table,
        found,
        reading,
        options.decimal,
        options.dates,
    )
    labels = [found.profiles[at] for at in positions[len(reading.inputs) :]]
    n_labelled = min(
        (each.n_numbers + each.n_words + each.doubtful.total() for each in labels), default=0
    )
    return Dataset(
        table,
        found.n_rows,
        n_labelled,
        made[: len(reading.inputs)],
        made[len(reading.inputs) : len(positions)],
        imputes,
        weights=made[-1] if weighting else None,
    )


def _weight_column(name: str, profile: Profile) -> Column:
    if not (column := input_column(name, profile, False, "")).holds_numbers:
        raise ValueError(f"The column of --weight, {name!r}, must hold numbers.")
    return column


def _remarks_on_codes(column: Column, profile: Profile) -> list[str]:
    if not column.holds_numbers or (code := likely_missing_code(profile)) is None:
        return []
    return [
        f"column {column.name!r} holds {code:.15g}, far from its other values; if that means a "
        f"missing value, pass --na {code:.15g}"
    ]


def _remarks(column: Column, profile: Profile, asked: bool) -> list[str]:
    if column.spellings is None:
        return _remarks_on_codes(column, profile)
    remarks = []
    if profile.units[""] and profile.units[""] < profile.n_numbers + profile.n_words and not asked:
        words = listed([*profile.words] or [unit for unit in profile.units if unit], 3)
        remarks.append(
            f"column {column.name!r} mixes numbers with words ({words}), and is read as categories"
        )
    if merged := sorted(set(profile.words) - set(column.spellings)):
        remarks.append(f"in column {column.name!r}, letter case is ignored in {listed(merged, 3)}")
    return remarks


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
        coded |= table.categorical - set(targets)
        if len(grouping := find_columns(table, options.group)) > 1:
            raise ValueError("--group takes one column. Name the one with the largest groups.")
        if set(grouping) & set(targets):
            raise ValueError("--group names the target. Name the column of the subjects.")
        if set(weighting := find_columns(table, options.weight)) & set(targets) or weighting[1:]:
            raise ValueError("--weight takes one column, which is not the target.")
        unused = {
            *targets,
            *dropped,
            *(at for at in grouping + weighting if at not in kept | coded),
        }
        others = [at for at in range(len(names)) if at not in unused]
        found = survey(table, list(dict.fromkeys(others + targets + weighting)))
        profiles, reasons = found.profiles, dict.fromkeys(dropped - set(targets), "--drop names it")
        reasons |= {at: "it holds the groups" for at in grouping if at not in others}
        reasons |= {at: "it holds the weights" for at in weighting if at not in others}
        for at in others:
            if at not in kept | coded and (
                reason := reason_to_set_aside(names[at], profiles[at], found.n_rows, options.dates)
            ):
                reasons[at] = reason
        if table.has_row_names and 0 in others and 0 not in kept | coded:
            reasons[0] = "it holds row names"
        inputs = [at for at in others if at not in reasons]
        # Where nothing else is left, a column that counts the rows is the input.
        inputs = inputs or [at for at in others if profiles[at].n_numbers > profiles[at].n_words]
        if not inputs:
            causes = "".join(
                f" {names[at]!r} is set aside: {why}." for at, why in list(reasons.items())[:3]
            )
            raise ValueError(f"The table has no column to predict from.{causes}")
        find_columns(table, [names[at] for at in inputs])
        columns = [
            input_column(names[at], profiles[at], at in coded, table.zones.get(at, ""))
            for at in inputs
        ]
        columns += [
            target_column(names[at], profiles[at], found.n_rows, options.task) for at in targets
        ]
        n_inputs = sum(
            min(len(each.spellings or ()) or 1, MOST_ONE_HOT_CATEGORIES)
            for each in columns[: len(inputs)]
        )
        if n_inputs > _MOST_INPUTS:
            raise ValueError(
                f"The columns and their categories make {n_inputs:,} inputs, and the limit is "
                f"{_MOST_INPUTS:,}."
            )
        reading = Reading(
            tuple(columns[: len(inputs)]),
            tuple(columns[len(inputs) :]),
            table.by_position,
            table.separator,
            options.decimal or found.decimal_beside(),
            tuple(options.na),
            weight=_weight_column(names[weighting[0]], profiles[weighting[0]])
            if weighting
            else None,
        )
        positions = inputs + targets
        notes = [
            remark
            for at, each in zip(positions, columns, strict=True)
            for remark in _remarks(each, profiles[at], at in coded)
        ]
        # A column with neither heading nor content is only a spacer, and is not reported.
        set_aside = {
            names[at]: reasons[at]
            for at in sorted(reasons)
            if at not in inputs and (table.names[at] or reasons[at] != "it is empty")
        }
        dataset = _dataset(table, found, reading, positions, options, imputes, weighting)
        for at in grouping:
            dataset.groups = Converter(Column(names[at], ()), at, ".", table.row_word)
        reading = replace(reading, inputs=tuple(each.column for each in dataset.inputs))
        yield Learnt(reading, dataset, set_aside, notes)


def _input_positions(table: Table, reading: Reading, targets: list[int]) -> list[int]:
    names = [column.name for column in reading.inputs]
    if not (reading.by_position or table.by_position):
        return find_columns(table, names)
    if not table.by_position and list(table.names[: len(names)]) != names:
        table.notes["header"] = (
            "the first row is taken for a header; if it is data, pass --no-header"
        )
    others = [at for at in range(len(table.names)) if at not in targets]
    if len(others) == len(names):
        return others
    if (
        reading.by_position
        and reading.targets[0].name
        and all(int(name) < len(table.names) for name in names)
    ):
        return [int(name) for name in names]
    raise ValueError(
        f"The model takes {len(names)} columns, and the table has {len(others)}. Without names on "
        "both sides, they must be the same columns in the same order."
    )


@contextlib.contextmanager
def applying(
    options: Namespace, reading: Reading, *, imputes: bool, labelled: bool, weighted: bool = False
) -> Iterator[Dataset]:
    """With `weighted`, the rows have the weights that the options or the reading name."""
    given = options.weight[-1:] if weighted else []
    weight_names = given or ([reading.weight.name] if weighted and reading.weight else [])
    target_names = (options.target or [each.name for each in reading.targets]) if labelled else []
    if labelled and (len(target_names) != len(reading.targets) or not all(target_names)):
        count = len(reading.targets)
        raise ValueError(
            f"Name the column with the true values: pass --target{f' {count} times' * (count > 1)}."
        )
    with _open(options, [*(each.name for each in reading.inputs), *target_names], reading) as table:
        targets = find_columns(table, target_names)
        weighting = find_columns(table, weight_names)
        positions = _input_positions(table, reading, targets) + targets
        found = survey(table, list(dict.fromkeys(positions + weighting)))
        if given:
            reading = replace(
                reading, weight=_weight_column(given[0], found.profiles[weighting[0]])
            )
        renamed = tuple(
            replace(each, name=name)
            for each, name in zip(reading.targets, target_names, strict=False)
        )
        reading = replace(reading, targets=renamed)
        for column, at in zip(reading.inputs + renamed, positions, strict=True):
            profile = found.profiles[at]
            table.notes.update({remark: remark for remark in _remarks_on_codes(column, profile)})
            if (
                column.holds_numbers
                and len(profile.words) > 2
                and profile.n_words > 3 * profile.n_numbers
            ):
                raise ValueError(
                    f"Column {column.name!r} should hold numbers, but it holds "
                    f"{listed([*profile.words], 3)}."
                )
        yield replace(
            _dataset(table, found, reading, positions, options, imputes, weighting), is_new=True
        )
