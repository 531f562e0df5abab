"""Training rows after the hidden layer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._base.arrays import EVERY_ROW, Array, empty_block, spans
from .._base.progress import Progress
from .._data.rows import Rows
from .._data.training_set import TrainingSet
from .._features import Features
from .memory import training_block_rows


class HiddenRows(NamedTuple):
    """Rows of H and T. With augmentation, each training row is followed by its copies."""

    hidden: Array  # (rows, neurons)
    targets: Array  # (rows, outputs)
    weights: Array | None  # (rows,)
    remove: bool = False
    # Batches that wait are summed in other company than they are removed in, so float32 rounding
    # would not cancel. Their products are worked in float64.
    waited: bool = False
    hashes: Array | None = None  # (rows,): of the inputs, where a stream must recognise its rows.
    inputs: Array | None = None  # (rows, kept inputs), for a stream's sample.

    def split(self, count: int) -> tuple["HiddenRows", "HiddenRows"]:
        """The first rows, and the others."""
        arrays = {name: each for name, each in self._asdict().items() if np.ndim(each)}
        first, others = (
            self._replace(**{name: each[at] for name, each in arrays.items()})
            for at in (slice(count), slice(count, None))
        )
        return first, others


def training_blocks(
    features: Features,
    data: TrainingSet,
    threads: int,
    progress: Progress,
    chosen: Array | None = None,
    *,
    hashed: bool = False,
    with_inputs: bool = False,
) -> Iterator[tuple[slice, HiddenRows]]:
    """Of all the rows, or of the `chosen` ones. Each block overwrites the one before."""
    count = data.n_rows if chosen is None else len(chosen)
    rows, versions, image = data.rows, data.n_versions, features.schema.image
    step = max(
        training_block_rows(
            features.block_rows(rows), features.width, data.targets.coding.n_outputs
        )
        // versions,
        1,
    )
    buffer = empty_block(min(step, count) * versions, features.width, features.precision)
    for span in spans(count, step):
        picked = span if chosen is None else chosen[span]
        hidden = buffer[: (span.stop - span.start) * versions]
        targets, weights = data.targets.block(picked), data.weights_of(picked)
        if data.augment is None or image is None:
            features.fill(rows, picked, hidden, threads)
        else:
            # Unusable values are reported here, by their row in X.
            features.scaling.apply(rows, picked, features.precision, threads)
            copies = Rows(data.augment._with_copies(rows.block(picked), image, threads))
            features.fill(copies, EVERY_ROW, hidden, threads)
            targets = targets.repeat(versions, axis=0)
            weights = None if weights is None else weights.repeat(versions)
        hashes = rows.hashes(threads, picked).repeat(versions) if hashed else None
        inputs = features.kept_of(rows, picked) if with_inputs else None
        inputs = inputs if inputs is None or versions == 1 else inputs.repeat(versions, axis=0)
        yield span, HiddenRows(hidden, targets, weights, hashes=hashes, inputs=inputs)
        progress.reach(span.stop / count)
