"""A stream's first rows: how many are enough, and which can never be used."""

from typing import Any

import numpy as np

from .._base import rules
from .._base.arrays import EVERY_ROW, Array
from .._base.checks import reads_as_number, too_large_error
from .._base.kernels import native
from .._data.columns.containers import read_cells
from .._data.columns.recognise import Recogniser
from .._data.columns.strings import Strings
from .._data.columns.text import check_lengths
from .._data.domain import check_sizes
from .._data.frames import ColumnTable, as_table, frame_columns, is_frame, is_list_of_texts
from .._data.learn_schema import learn_schema
from .._data.rows import Rows
from .._data.scaling import FACTOR, FILL, Scaling, linear_table
from .._data.schema import Schema
from .._data.summary import summarise_columns
from .._features import Features
from .._train.build import expected_size, reads_series
from .._train.options import Options
from .labels import are_codes
from .raw_rows import RawRows


def rows_of_a_sample(n_columns: int) -> int:
    """How many rows of a large table, in a file or on a cluster, the features are built from."""
    rule = rules.Files
    return min(max(rule.SAMPLE_CELLS // n_columns, rule.FEWEST_SAMPLE_ROWS), rule.MOST_SAMPLE_ROWS)


def most_sampled_rows(n_inputs: int) -> int:
    """How many raw rows are ever kept to build features from."""
    return min(
        max(rules.Stream.MOST_CELLS // n_inputs, rules.Stream.FEWEST_HUGE_ROWS),
        rules.Stream.MOST_ROWS,
    )


def rows_to_settle(
    options: Options, task: str, raw_rows: tuple[RawRows, ...], batch: tuple[Schema, Rows, Array]
) -> tuple[int, int]:
    """Two limits: on the rows with nonzero weight, and on all rows. The features are built for good
    as soon as either is reached.

    `batch` holds the schema, the rows and the targets of the latest batch.
    """
    schema, rows, values = batch
    most = most_sampled_rows(1 if rows.is_sparse else schema.n_columns)
    if isinstance(options.hidden, Features):
        every_y = np.concatenate([each.y.ravel() for each in raw_rows] + [values.ravel()])
        return rules.Stream.FEWEST_ROWS if task == "auto" and not are_codes(every_y) else 0, most
    if options.hidden is not None:
        wanted = max(
            rules.Stream.ROWS_A_NEURON * expected_size(options, schema.n_columns).width,
            rules.Stream.FEWEST_ROWS,
        )
    elif schema.image is None:
        wanted = min(
            rules.Stream.MOST_TABLE_CELLS // schema.n_columns, rules.Stream.MOST_TABLE_ROWS
        )
        wanted, most = max(wanted, rules.Stream.AUTOMATIC_ROWS), max(wanted, most)
    else:
        wanted = rules.Stream.AUTOMATIC_ROWS
    first = values[:1]
    if (values == first).all() and all(
        (each.y == first).all() for each in raw_rows[-1:] + raw_rows[:1]
    ):
        # The stream may be sorted by class, so it waits as long as it can for a second target.
        return most, most
    return wanted, most


def first_look(X: Any, options: Options) -> tuple[Schema, Rows]:
    """The rows of a batch by the types of its columns, to check them before they are kept raw."""
    layer = options.hidden
    reads_text = layer is None or isinstance(layer, Features) or bool(layer._sparse_kinds())
    X = as_table(X) if reads_text and is_list_of_texts(X) else X
    return learn_schema(X, [], Recogniser(automatic=False, is_strict=not reads_text))


def check_text_columns(X: Any, options: Options) -> None:
    """Refuses a text that is too long, and under a named layer numbers that are written as text.

    A whole table shows such numbers by their many distinct values, but a few rows cannot.
    """
    if not is_frame(X) or isinstance(X, ColumnTable):
        return
    for name, column in frame_columns(X).items():
        if isinstance(cells := read_cells(name, column), Strings) and cells.origin == "typed":
            check_lengths(name, cells)
            fractions = [
                pair for pair in cells.counted() if "." in str(pair[0]) and reads_as_number(pair[0])
            ]
            if options.hidden is not None and sum(count for _, count in fractions) > len(cells) / 2:
                raise TypeError(
                    f"X has numbers written as text in column {name!r}, such as "
                    f"{fractions[0][0]!r}. Convert the column to numbers, or to a categorical type "
                    "if they are labels."
                )


def usable_rows(batch: RawRows, options: Options, n_rows: int) -> Rows:
    """Reads and checks a batch that is kept raw, so that a bad one is refused at once, and not when
    a later batch has the features built. The stream has `n_rows` with it."""
    reads_series(batch.X, options)  # Refuses series whose channels come last.
    schema, rows = first_look(batch.X, options)
    if options.augment:
        options.augment._check_fits(schema.image)
    if options.hidden is None:
        check_sizes(rows, summarise_columns(rows, batch.weights, options.threads))
    table = linear_table(np.zeros(schema.n_inputs), 1)
    table[FILL] = 0 if options.impute else np.nan
    block = Scaling("none", table).apply(rows, EVERY_ROW, np.dtype(np.float64), options.threads)
    unscaled = (
        block
        if options.scale is None and isinstance(block, np.ndarray)
        else np.zeros((len(batch), 1))
    )
    targets = batch.y.reshape(len(batch), -1) if batch.y.dtype.kind == "f" else unscaled[:, :0]
    if options.hidden is None and n_rows >= rules.WildTargets.FEWEST_ROWS and targets.size:
        # Single wild targets will be left out.
        targets = np.broadcast_to(np.quantile(targets, 0.5, axis=0, method="lower"), targets.shape)
    if not native.squares_in_range(unscaled, targets.astype(np.float64), batch.weights):
        raise too_large_error()
    return rows


def ignores_every_column(features: Features) -> bool:
    return not features.scaling.table[FACTOR].any()
