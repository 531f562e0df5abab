"""Random dilated convolutions along series, pooled."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Array
from .._base.checks import as_count, check_choice
from .._base.kernels import native
from .._data.series import own_lengths
from .._features import TemporalNeurons
from .._features.temporal import BANK_FILTERS, BANK_OUTPUTS, POOLINGS, TAPS
from ._base import Layer, Size
from ._source import Source

# The automatic width: the most, the least, and the multiply-adds that H'H or HH' may take.
_WIDEST, _NARROWEST, _BUDGET = 96 * BANK_OUTPUTS, 20 * BANK_OUTPUTS, 2e11
_SAMPLED_SERIES, _MOST_SUMMED_CHANNELS = 64, 8
# One bank in so many sees first differences.
_DIFFERENCED = 5
# The usual step of a series is rounded to about so many levels, and weights to about so many.
_LEVELS_A_STEP, _WEIGHT_SPREAD = 128, 3
# An output is divided by its spread plus this share of the usual one, as the sample is small.
_SPREAD_FLOOR = 0.1
# Series shorter than the second number, with so many channels a value, are taken to be transposed.
_OBLONG, _SHORT = 4, 32
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Temporal(Layer):
    """`n` pooled responses of dilated convolutions, for X as (N, T) or (N, channels, T).

    A list of series may have unequal lengths, and each is then pooled over its own.

    Each random filter has nine taps, and a threshold from its response to a training series. Six
    outputs say how often, how far, when, for how long and in how many runs a series responds above
    that, and its largest response. After ROCKET and MultiRocket (Dempster, Tan and others).

    n: "auto" is 9216, falling to 1920 for many rows or a stream.

    With the same seed, a wider layer starts with the neurons of a narrower one.
    """

    n: int | str = "auto"

    def __post_init__(self) -> None:
        if isinstance(self.n, str):
            check_choice("n", self.n, ("auto",))
        else:
            as_count("n", self.n)

    def _size(self, n_inputs: int) -> Size:
        width = _NARROWEST if isinstance(self.n, str) else int(self.n)
        return Size(width, 4 * width)

    def _widened(self, extra: int) -> Layer | None:
        return None if isinstance(self.n, str) else replace(self, n=self.n + extra)

    def _reads_series(self) -> bool:
        return True

    def _build(self, source: Source) -> TemporalNeurons:
        n_channels, length = _series_shape(source)
        if self.n == "auto" and n_channels >= _OBLONG * length and length < _SHORT:
            raise ValueError(
                f"X has {n_channels} channels of {length} values, as if the channels came last. "
                "Pass X.transpose(0, 2, 1); or, if it is right as it is, give Temporal a width."
            )
        width = _automatic_width(source) if isinstance(self.n, str) else int(self.n)
        count, seed = -(-width // BANK_OUTPUTS), source.seed
        inputs = source.dense_inputs(source.split.order[:_SAMPLED_SERIES])
        sample = inputs.reshape(-1, n_channels, length)
        if is_ragged := source.schema.is_ragged and not source.earlier_stages:
            # The filters suit a length that most of the series have.
            lengths = own_lengths(sample)
            usual = max(int(np.sort(lengths)[len(lengths) // 4]), TAPS)
            sample = sample[lengths >= min(usual, lengths.max()), :, :usual]
        gain, forms = _gain(sample), _forms(count, sample.shape[2])
        channels, signs = _channel_sums(count, n_channels, seed.stream("channels"))
        filters = _filters(count, seed.stream("filters"))
        draws = seed.stream("thresholds").random((count, 2, BANK_FILTERS))
        taps = _sampled_taps(np.rint(gain * sample), forms, channels, signs, draws)
        # Responses are whole numbers, so none ever ties with a threshold.
        thresholds = (filters * taps).sum(axis=1) + 0.5
        banks = forms, channels, signs, filters, thresholds
        raw = TemporalNeurons(
            n_channels, length, gain, *banks, np.ones(count * BANK_OUTPUTS), is_ragged
        )
        spreads = raw.outputs(inputs, np.float32, source.threads).std(axis=0, dtype=np.float64)
        spreads = spreads.reshape(count, POOLINGS, BANK_FILTERS)
        spreads += _SPREAD_FLOOR * spreads.mean(axis=2, keepdims=True)
        factors = np.divide(1, spreads, out=np.zeros(spreads.shape), where=spreads > 0)
        return replace(raw, factors=factors.ravel()[:width])


def _series_shape(source: Source) -> tuple[int, int]:
    """The channels and the length. The outputs of an earlier stage are one channel."""
    layout = source.layout
    is_matrix = layout is not None and layout.channels == 1
    n_channels = layout.height if layout and is_matrix else 1
    length = source.n_inputs // n_channels
    if not TAPS <= length <= native.longest_series:
        remedy = " If time runs along the second axis, pass X.transpose(0, 2, 1)."
        raise ValueError(
            f"Temporal needs series of {TAPS} to {native.longest_series:,} values, but these have "
            f"{length}. X is (N, T) or (N, channels, T).{remedy * (n_channels >= TAPS > length)}"
        )
    return n_channels, length


def _automatic_width(source: Source) -> int:
    n_rows = math.inf if source.data.is_stream else source.data.n_to_fit
    width = max(_BUDGET / n_rows**2, math.sqrt(_BUDGET / n_rows))
    return int(np.clip(width, _NARROWEST, _WIDEST)) // BANK_OUTPUTS * BANK_OUTPUTS


def _gain(sample: Array) -> float:
    """A power of two, so that multiplying by it rounds nothing."""
    steps = np.abs(np.diff(sample)).mean(axis=2)
    usual = np.median(steps[steps > 0]) if steps.any() else np.abs(sample).max() or 1.0
    return math.ldexp(_LEVELS_A_STEP, -max(math.frexp(usual)[1], -1000))


def _forms(count: int, length: int) -> Array:
    """Any first few banks have dilations spread evenly in the logarithm. Half are padded."""
    numbers = np.arange(count)
    lags = (numbers % _DIFFERENCED == _DIFFERENCED - 1) & (length > TAPS)
    widest = (length - lags - 1) / (TAPS - 1)
    dilations = (widest ** (numbers * _GOLDEN_RATIO % 1)).astype(np.int64)
    return np.column_stack([dilations, dilations * (TAPS // 2) * (numbers % 2 == 0), lags])


def _channel_sums(count: int, n_channels: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """(banks, channels) twice: which channels each bank sums, and with what sign."""
    most = min(n_channels, _MOST_SUMMED_CHANNELS)
    draws = rng.random((count, 1 + most + n_channels))
    is_used = np.arange(most) < ((most + 1) ** draws[:, :1]).astype(int)
    signs = np.where(draws[:, 1 : 1 + most] < 0.5, -1, 1) * is_used
    return np.argsort(draws[:, 1 + most :])[:, :most].astype(np.int64), signs.astype(np.int64)


def _filters(count: int, rng: np.random.Generator) -> Array:
    """(banks, taps, filters): whole weights that are about normal, and sum to zero."""
    weights = _WEIGHT_SPREAD * rng.standard_normal((count, TAPS, BANK_FILTERS))
    weights -= weights.mean(axis=1, keepdims=True)
    return np.asarray(np.diff(np.rint(weights.cumsum(axis=1)), axis=1, prepend=0))


def _sampled_taps(
    sample: Array, forms: Array, channels: Array, signs: Array, draws: Array
) -> Array:
    """(banks, taps, filters): what each filter sees at a random place on a random series."""
    dilations, paddings, lags = forms.T[:, :, None, None]
    lengths = sample.shape[2] - lags
    rows = (draws[:, :1] * len(sample)).astype(int)
    starts = (draws[:, 1:] * (lengths + 2 * paddings - (TAPS - 1) * dilations)).astype(int)
    times = starts + np.arange(TAPS)[:, None] * dilations - paddings
    inside, taps = np.clip(times, 0, lengths - 1), np.zeros(times.shape)
    for channel, sign in zip(channels.T[:, :, None, None], signs.T[:, :, None, None], strict=True):
        taps += sign * (sample[rows, channel, inside + lags] - lags * sample[rows, channel, inside])
    return np.asarray(taps * (times == inside))
