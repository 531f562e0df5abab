"""Preconditioned conjugate gradients, which see only products and a preconditioner."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._base.arrays import Array


class Step(NamedTuple):
    """Each of the independent columns moves by its own length along the latest direction."""

    change: Array  # (unknowns, columns)
    lengths: Array  # (columns,)
    gains: Array  # (columns,): the fall in `x'Ax - 2 b'x`.
    promises: Array  # (columns,): what the preconditioner expects of all further steps.


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(np.divide(above, below, out=np.zeros(len(above)), where=below > 0))


def conjugate_gradients(
    times: Callable[[Array], Array], precondition: Callable[[Array], Array], gap: Array
) -> Iterator[Step]:
    """Yields steps towards the solution of `A x = b`, each at the cost of one call of `times`.

    `gap` is `b - A x` at the start. All arrays are (unknowns, columns). `times` multiplies by A,
    and `precondition` by the inverse of a matrix like it.
    """
    direction = precondition(gap)
    promises = np.einsum("ij,ij->j", gap, direction)
    while True:
        product = times(direction)
        lengths = _ratio(promises, np.einsum("ij,ij->j", direction, product))
        gap = gap - lengths * product
        following = precondition(gap)
        earlier, promises = promises, np.einsum("ij,ij->j", gap, following)
        yield Step(lengths * direction, lengths, lengths * earlier, promises)
        direction = following + _ratio(promises, earlier) * direction
