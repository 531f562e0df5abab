"""The reference curve: error against width as `a * n**-b + c`."""

from dataclasses import dataclass

import numpy as np

from .._base.arrays import Array
from .._base.immutable import Immutable
from .._base.labels import readable

_EXPONENTS = (0.02, 8.0)
# Over the measured widths, a usable curve falls by at least this share.
_LEAST_FALL = 0.02
_POOR_FIT = 0.15  # A larger relative error of the curve is noted in the result.
# The exponent is found on a grid, which each round narrows to the neighbours of its best point.
_ROUNDS, _GRID_POINTS = 6, 41


@dataclass(frozen=True)
class PowerLaw(Immutable):
    """`a * n**-b + c`, fitted between two widths. `misfit` is its largest relative error."""

    a: float
    b: float
    c: float
    narrowest: int
    widest: int
    misfit: float

    def __str__(self) -> str:
        return f"{readable(self.a)} n^-{readable(self.b, 3)} + {readable(self.c)}"

    def error_at(self, widths: Array) -> Array:
        return np.asarray(self.a * widths**-self.b + self.c)

    def width_for(self, errors: Array) -> Array:
        """The width at which the curve has each error. It is infinite at or below the floor `c`."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray((self.a / np.maximum(errors - self.c, 0)) ** (1 / self.b))

    def is_extrapolated(self, widths: Array) -> Array:
        # The slack keeps an end of the measured range from being marked for a rounding error.
        return np.asarray((widths < 0.999 * self.narrowest) | (widths > 1.001 * self.widest))

    def remarks(self, widths: Array) -> tuple[str, ...]:
        """Notes on how far to trust these widths, which `width_for` returned."""
        remarks = []
        if self.misfit > _POOR_FIT:
            remarks.append(
                f"the reference curve fits its points poorly, missing by up to {self.misfit:.0%}"
            )
        if np.isinf(widths).any():
            remarks.append(
                f"no reference width reaches an error below the curve's floor of {readable(self.c)}"
            )
        if self.is_extrapolated(widths[np.isfinite(widths)]).any():
            remarks.append(f"widths outside {self.narrowest} to {self.widest} are extrapolated")
        return tuple(remarks)


def _best_for(exponents: Array, ratios: Array, errors: Array) -> tuple[Array, Array, Array]:
    """Fits `a * ratios**-exponent + c` with c >= 0, by least squares on the relative errors.

    `ratios` and `errors` are (widths,). Returns a, c and the sum of squares, each (exponents,).
    """
    falling, flat = ratios ** -exponents[:, None] / errors, 1 / errors
    ff, fg, gg = (falling**2).sum(axis=1), (falling * flat).sum(axis=1), (flat**2).sum()
    f1, g1 = falling.sum(axis=1), flat.sum()
    floor = np.maximum((ff * g1 - fg * f1) / (ff * gg - fg**2), 0)
    scale = (f1 - floor * fg) / ff
    return scale, floor, ((scale[:, None] * falling + floor[:, None] * flat - 1) ** 2).sum(axis=1)


def _refuse(reason: str) -> ValueError:
    return ValueError(f"The reference curve cannot be fitted as a * n^-b + c: {reason}.")


def fit_power_law(widths: Array, errors: Array) -> PowerLaw:
    if len(widths) < 3:
        raise _refuse(f"it has {len(widths)} widths. Measure at least three")
    if not (errors > 0).all():
        raise _refuse(
            f"its error is zero at width {widths[np.argmin(errors > 0)]}. Use narrower layers"
        )
    ratios, (low, high) = widths / widths.min(), _EXPONENTS
    for _ in range(_ROUNDS):
        exponents = np.geomspace(low, high, _GRID_POINTS)
        scales, floors, squares = _best_for(exponents, ratios, errors)
        at = int(squares.argmin())
        low, high = exponents[max(at - 1, 0)], exponents[min(at + 1, _GRID_POINTS - 1)]
    fitted = scales[at] * ratios ** -exponents[at] + floors[at]
    if not fitted[widths.argmax()] < (1 - _LEAST_FALL) * fitted[widths.argmin()]:
        raise _refuse("its error does not fall with width. Try narrower layers, or more repeats")
    return PowerLaw(
        a=float(scales[at] * float(widths.min()) ** exponents[at]),
        b=float(exponents[at]),
        c=float(floors[at]),
        narrowest=int(widths.min()),
        widest=int(widths.max()),
        misfit=float(np.abs(fitted / errors - 1).max()),
    )
