"""Published networks, as compositions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._base.checks import as_count, as_flag, as_widths
from .._data.blocks import moments
from .._features import InSequence, Neurons, TrainedNeurons
from ._autoencoder import Autoencoder
from ._base import Layer, Size
from ._compose import DEEPEST, Chain, Concat, Identity
from ._dense import Dense
from ._source import Source

_SAMPLE_ROWS = 1000
# For estimates of memory, which are made before y is seen.
_USUAL_OUTPUTS = 10


def rvfl(n: int, *, activation: str = "relu", weights: str = "gaussian") -> Layer:
    """A random vector functional link network: the readout sees the inputs and `n` neurons."""
    return Concat(Identity(), Dense(n, activation=activation, weights=weights))


def broad(
    n_groups: int,
    group_size: int,
    n_enhancement: int,
    *,
    activation: str = "relu",
    weights: str = "orthogonal",
) -> Layer:
    """A Broad Learning System (Chen and Liu, 2018).

    Groups of linear mapped features feed the enhancement neurons, and the readout sees both, in
    that order. `selection.grow` adds groups of either without starting again.
    """
    group = Dense(as_count("group_size", group_size), activation="identity", weights=weights)
    mapped = Concat(*[group] * as_count("n_groups", n_groups))
    enhanced = rvfl(
        as_count("n_enhancement", n_enhancement), activation=activation, weights=weights
    )
    return Chain(mapped, enhanced)


def deep(
    widths: Iterable[int], *, activation: str = "sin", weights: str = "gaussian", gain: float = 1.3
) -> Layer:
    """A deep ELM (Kasun et al., 2013): an autoencoder of each width but the last, then a `Dense`.

    The options are those of the last layer.
    """
    counts = as_widths(widths, "[700, 700, 15000]")
    return Chain(
        *map(Autoencoder, counts[:-1]),
        Dense(counts[-1], activation=activation, weights=weights, gain=gain),
    )


def cascade(
    n_stages: int,
    stage_size: int,
    *,
    modified: bool = False,
    activation: str = "relu",
    weights: str = "gaussian",
) -> Layer:
    """Stages of `stage_size` neurons. With no stage it is the linear model.

    Fully connected: each stage sees the inputs and all earlier stages, and the readout sees all.
    Modified: each stage has a readout of its own, and it and that readout see only the inputs and
    the fitted outputs of the stage before.
    """
    stage = rvfl(as_count("stage_size", stage_size), activation=activation, weights=weights)
    if as_count("n_stages", n_stages, least=0) == 0:
        return Identity()
    if not as_flag("modified", modified):
        return Chain(*[stage] * n_stages)
    if 3 * n_stages > DEEPEST:
        raise ValueError(
            f"n_stages is {n_stages}, but a modified cascade's limit is {DEEPEST // 3}."
        )
    network = stage
    for _ in range(n_stages - 1):
        network = Chain(Concat(Identity(), FittedOutputs(network)), stage)
    return network


@dataclass(frozen=True)
class FittedOutputs(Layer):
    """The scores of a readout on `layer`, centred, and as loud as the inputs beside them."""

    layer: Layer

    @property
    def _depth(self) -> int:
        return 1 + self.layer._depth

    def _size(self, n_inputs: int) -> Size:
        size = self.layer._size(n_inputs)
        return Size(_USUAL_OUTPUTS, size.n_weights + size.width * _USUAL_OUTPUTS)

    def _stores_rows(self) -> bool:
        return self.layer._stores_rows()

    def _is_built_from_rows(self) -> bool:
        return True

    def _uses_targets(self) -> bool:
        return True

    def _build(self, source: Source) -> Neurons:
        neurons, threads = self.layer._build(source), source.threads
        coef = source.fit_readout(source, neurons)
        inputs = source.inputs(source.split.pool[:_SAMPLE_ROWS])
        readout = TrainedNeurons(coef, np.zeros(coef.shape[1]), "identity")
        mean, variance = moments(
            InSequence((neurons, readout)).outputs(inputs, np.float64, threads), None, threads
        )
        wanted = moments(inputs, None, threads)[1].sum()
        factor = math.sqrt(wanted / variance.sum()) if variance.any() else 1.0
        return InSequence((neurons, TrainedNeurons(factor * coef, -factor * mean, "identity")))
