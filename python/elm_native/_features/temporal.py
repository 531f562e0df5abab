"""Built convolutions along series."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._base.arrays import Array, block_rows, spans
from .._base.immutable import is_floats
from .._base.kernels import native
from .._data.blocks import Block, dense_rows
from .base import Neurons
from .composed import DirectLinks, InSequence

TAPS, BANK_FILTERS, POOLINGS = native.bank_shape
BANK_OUTPUTS = POOLINGS * BANK_FILTERS


@dataclass(frozen=True, eq=False)
class TemporalNeurons(Neurons):
    """Banks of filters, with several poolings of each. cpp/neurons/temporal.hpp defines them."""

    n_channels: int
    length: int
    gain: float
    forms: Array  # (banks, 3): the dilation, the padding, and 1 for first differences.
    channels: Array  # (banks, summed channels)
    signs: Array  # As `channels`.
    filters: Array  # (banks, taps, filters)
    thresholds: Array  # (banks, filters)
    factors: Array  # (outputs,)
    is_ragged: bool = False

    def _is_consistent(self) -> bool:
        count, (dilations, paddings, lags) = len(self.forms), self.forms.T
        return (
            all(each.dtype == np.int64 for each in (self.forms, self.channels, self.signs))
            and self.channels.shape == self.signs.shape == (count, self.signs.shape[-1])
            and bool(0 <= self.channels.min() <= self.channels.max() < self.n_channels)
            and bool(((TAPS - 1) * dilations < self.length - lags + 2 * paddings).all())
            and is_floats(self.filters, count, TAPS, BANK_FILTERS)
            and is_floats(self.thresholds, count, BANK_FILTERS)
            and is_floats(self.factors, len(self.factors))
            and -(-len(self.factors) // BANK_OUTPUTS) == count
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_channels * self.length, len(self.factors)

    @cached_property
    def _banks(self) -> tuple[Array, Array, Array, Array, Array]:
        filters = self.filters.reshape(len(self.forms), -1).astype(np.float32, "C")
        thresholds = np.ascontiguousarray(self.thresholds)
        return self.forms, self.channels, self.signs, filters, thresholds

    def apply(self, inputs: Block, out: Array, threads: int) -> None:
        if isinstance(inputs, np.ndarray):
            series = inputs.astype(out.dtype, copy=False)
            native.temporal_layer(
                series,
                self.length,
                self.gain,
                *self._banks,
                self.factors,
                out,
                threads,
                self.is_ragged,
            )
            return
        for span in spans(len(inputs), block_rows(self.shape[0])):
            self.apply(dense_rows(inputs, np.arange(span.start, span.stop)), out[span], threads)

    def connections(self) -> tuple[int, int]:
        return int(np.count_nonzero(self.filters)), 0

    def take(self, indices: Array) -> Neurons:
        used, places = np.unique(indices // BANK_OUTPUTS, return_inverse=True)
        places = places * BANK_OUTPUTS + indices % BANK_OUTPUTS
        outputs = (used[:, None] * BANK_OUTPUTS + np.arange(BANK_OUTPUTS)).ravel()
        names = "forms", "channels", "signs", "filters", "thresholds"
        fewer = replace(
            self,
            factors=self.factors[outputs[: places[-1] + 1]],
            **{name: getattr(self, name)[used] for name in names},
        )
        if len(indices) == fewer.shape[1]:
            return fewer
        return InSequence((fewer, DirectLinks(fewer.shape[1], places)))

    def describe(self) -> str:
        return f"{self.shape[1]} temporal"
