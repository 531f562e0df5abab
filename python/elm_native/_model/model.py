"""A fitted model: features plus a readout."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import EVERY_ROW, Array, spans
from .._base.immutable import Immutable
from .._base.kernels import native
from .._base.labels import readable
from .._base.limits import thread_count
from .._data.frames import row_for_row
from .._data.rows import Rows
from .._data.targets import Coding
from .._data.weights import read_weights
from .._features import DenseNeurons, Features
from .._readout.local import LocalFit
from .._readout.loss import SQUARED, Loss
from .assessment import Assessment, Uncertainty, check_intervals, check_probabilities, read_levels
from .calibration import Calibration
from .intervals import Intervals
from .link import Link
from .metrics import default_score
from .profile import Profile, novelty_of, widened
from .report import Report, describe_error, describe_judges

# Up to this many hidden values, calls cost more than arithmetic.
_FEW_ENTRIES = 4096
# Beyond this many scores, labels are picked a block at a time.
_MOST_SCORES = 2**21
# Two ways of summing a prediction in float32 differ by less than this share of it.
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Model(Immutable):
    """What `fit` and `load` return. Immutable, picklable and safe to share between threads."""

    features: Features
    _readout: DenseNeurons
    _coding: Coding
    _verdict: Callable[[], tuple[Report, Uncertainty]]  # A small fit works these out on demand.
    _profile: Profile
    _loss: Loss = SQUARED  # Its link turns scores into predictions.

    def _is_consistent(self) -> bool:
        return self.coef.shape == (self.features.width, self._coding.n_outputs)

    @property
    def report(self) -> Report:
        """What was inferred, chosen and run, and the error to expect."""
        return self._verdict()[0]

    @property
    def _uncertainty(self) -> Uncertainty:
        return self._verdict()[1]

    @cached_property
    def _link(self) -> Link:
        return Link.of(self._loss, self.features)

    @property
    def coef(self) -> Array:
        """The readout's weights, (n_hidden, outputs). A classifier has an output a class."""
        return self._readout.weights

    @property
    def intercept(self) -> Array:
        return self._readout.bias

    @property
    def n_hidden(self) -> int:
        return self.features.width

    @property
    def alpha(self) -> float:
        return self.report.alpha

    @property
    def task(self) -> str:
        return self._coding.task

    @property
    def classes(self) -> Array | None:
        """The label of each output, sorted; None for a regression."""
        return self._coding.classes

    @property
    def _outputs(self) -> str:
        count = self._coding.n_outputs
        noun = {"classification": "classes", "multilabel": "labels"}.get(self.task, "output")
        return f"{count} {noun}{'s' if noun == 'output' and count > 1 else ''}"

    def __repr__(self) -> str:
        report = self.report
        return (
            f"Model({self.task}, {self.features.schema} -> {report.hidden} -> {self._outputs}, "
            f"alpha={readable(self.alpha, 3)}, {report.n_samples:,} rows, "
            f"estimated error: {describe_error(report)})"
        )

    def _repr_html_(self) -> str:
        report = self.report
        facts = [
            ("task", f"{self.task}, {self._outputs}"),
            ("data", f"{report.n_samples:,} rows, {self.features.schema}"),
            ("loss", report.loss),
            ("layers", report.hidden),
            ("alpha", readable(self.alpha, 3)),
            ("estimated error", f"{describe_error(report)}, from {describe_judges(report)}"),
            *(("note", note) for note in report.notes),
        ]
        left = 'style="text-align: left"'
        rows = "".join(
            f"<tr><th {left}>{name}</th><td {left}>{html.escape(text)}</td></tr>"
            for name, text in facts
        )
        # The classes keep a notebook from typesetting a name with dollar signs as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'

    @property
    def _assessment(self) -> Assessment:
        report = self.report
        judged = report.estimated_error, report.n_held_out, report.validation
        return Assessment(
            self._uncertainty,
            *judged,
            report.baseline_error,
            report.estimated_loss,
            report.baseline_loss,
        )

    @cached_property
    def _one_layer_network(self) -> tuple[Array, Array, Array, str, Array, Array] | None:
        """What `score_rows` needs, if the hidden layer is a single dense one."""
        layer = self.features.one_layer
        return layer and (*layer, *self._readout.packed(self.coef.dtype, 1))

    def transform(self, X: Any, *, n_threads: int | None = None) -> Array:
        """The hidden matrix H, (rows, n_hidden)."""
        with self.features.reading(X) as rows:
            return self.features.transform(rows, thread_count(n_threads))

    def decision_function(self, X: Any, *, n_threads: int | None = None) -> Array:
        """`transform(X) @ coef + intercept`, (rows, outputs), without holding H whole.

        These are the scores before the link of the loss, and before any clipping.
        """
        with self.features.reading(X) as rows:
            return self._scores(rows, n_threads)

    def _scores(self, rows: Rows, n_threads: int | None) -> Array:
        features, n_rows = self.features, rows.shape[0]
        scores = np.empty((n_rows, self._coding.n_outputs))
        if n_rows * features.width <= _FEW_ENTRIES and not rows.is_sparse and n_threads is None:
            # A failure falls through, to be located and reported.
            network = self._one_layer_network
            if network and native.score_rows(rows.block(EVERY_ROW), *network, scores):
                return scores
        threads = thread_count(n_threads)
        if features.neurons.widest_in_products < features.width:
            scores[:] = self.intercept
            for span in spans(n_rows, features.product_rows(rows)):
                inputs = features.scaling.apply(rows, span, features.precision, threads)
                products = features.neurons.products(inputs, features.precision, threads)
                products.add_scores(self.coef, scores[span])
            return scores
        for span, hidden in features.blocks(rows, threads):
            self._readout.apply(hidden, scores[span], threads)
        return scores

    @cached_property
    def _local(self) -> LocalFit | None:
        """The part of the model that a stream keeps fixed."""
        if (neurons := self.features.local) is None:
            return None
        return LocalFit(neurons, self.coef[self.features.dense.width :], 1.0)

    @cached_property
    def _dense_readout(self) -> DenseNeurons:
        """That of `features.dense`."""
        if self.features.local is None:
            return self._readout
        return DenseNeurons(self.coef[: self.features.dense.width], self.intercept, "identity")

    def _blocks(self, rows: Rows, threads: int) -> Iterator[tuple[slice, Array, Array]]:
        """Yields spans of the rows, with H of their dense neurons and their expected targets."""
        features = self.features
        for span, hidden in features.dense.blocks(rows, threads, self._coding.n_outputs):
            scores = self._dense_readout.outputs(hidden, np.float64, threads)
            if self._local is not None:
                self._local.add_scores(features, rows, span, scores, threads)
            yield span, hidden, self._link.expected(scores)

    def predict(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Values shaped as y was, class labels, or a matrix of 0 and 1 for a multilabel task."""
        with self.features.reading(X) as rows:
            return self._predictions(rows, n_threads)

    def _predictions(self, rows: Rows, n_threads: int | None) -> Array:
        coding = self._coding
        if coding.task != "classification" or rows.shape[0] * coding.n_outputs <= _MOST_SCORES:
            return coding.decode(self._link.expected(self._scores(rows, n_threads)))
        blocks = self._blocks(rows, thread_count(n_threads))
        return np.concatenate([coding.decode(expected) for *_, expected in blocks])

    def predict_proba(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Calibrated probabilities, a column for each of `classes`. They agree with `predict`."""
        check_probabilities(self._coding)
        assert isinstance(self._uncertainty, Calibration)
        expected = self._loss.expected(self.decision_function(X, n_threads=n_threads))
        return self._uncertainty.probabilities(expected, self.task == "multilabel")

    def predict_interval(
        self, X: Any, *, coverage: float = 0.9, n_threads: int | None = None
    ) -> tuple[Array, Array]:
        """Lower and upper bounds that hold the share `coverage` of new targets, for each output.

        They need not be symmetric. They are wider where errors have been larger, and infinite if
        the fit had too few rows to promise that share. Under the automatic layer they also widen
        for a row unlike the training rows, and stay within what the target can be.
        """
        check_intervals(self._coding, coverage)
        assert isinstance(self._uncertainty, Intervals)
        threads, n_outputs = thread_count(n_threads), self._coding.n_outputs
        with self.features.reading(X) as rows:
            bounds = np.empty((2, rows.shape[0], n_outputs))
            touches = False
            for span, hidden, expected in self._blocks(rows, threads):
                usual = self._uncertainty.bounds(expected, hidden, coverage, threads)
                touches |= bool((np.abs(usual - expected) < _ROUNDING * np.abs(expected)).any())
                bounds[:, span] = widened(usual, rows, span, coverage, lambda: self._doubt)
            if touches:
                # `predict` sums in another order, and its own rounding must lie inside too.
                given = self._link.expected(self._scores(rows, n_threads))
                bounds = np.array([np.minimum(bounds[0], given), np.maximum(bounds[1], given)])
        lower, upper = self._link.clipped(bounds)
        return self._coding.decode(lower), self._coding.decode(upper)

    def predict_quantiles(
        self, X: Any, levels: ArrayLike, *, n_threads: int | None = None
    ) -> Array:
        """(rows, levels): the values that new targets stay below, each with its level's chance.

        They never cross. Several outputs add a last axis.
        """
        levels = read_levels(self._coding, levels)
        assert isinstance(self._uncertainty, Intervals)
        threads, n_outputs = thread_count(n_threads), self._coding.n_outputs
        with self.features.reading(X) as rows:
            found = np.empty((len(levels), rows.shape[0], n_outputs))
            for span, hidden, expected in self._blocks(rows, threads):
                for at, level in enumerate(levels.tolist()):
                    pair = np.array(sorted([level, 1 - level]))
                    usual = self._uncertainty.quantiles(expected, hidden, pair, threads)
                    wider = widened(usual, rows, span, pair[1] - pair[0], lambda: self._doubt)
                    found[at, span] = wider[int(level > 0.5)]
        order = np.argsort(levels, kind="stable")
        found[order] = np.maximum.accumulate(self._link.clipped(found[order]))
        return np.ascontiguousarray(found[:, :, 0].T if n_outputs == 1 else found.swapaxes(0, 1))

    @property
    def _doubt(self) -> tuple[Array | None, bool]:
        return self._profile.effects(), self.report.validation.startswith("later rows")

    def novelty(self, X: Any, *, n_threads: int | None = None) -> Array:
        """(rows,), from 0 to 1: the share of training rows that are less unusual than each row.

        About 1% of ordinary rows pass 0.99. So do a value far outside its column's range, and a
        combination of usual values that the training rows never had.
        """
        if (novelty := self._profile.novelty()) is None:
            raise ValueError(
                "This model was trained before version 0.3, so it has no record of which rows "
                "are usual. Fit it again, as with hidden=model.features."
            )
        rows = self.features.schema.read(X)
        return novelty_of(self.features, novelty, rows, thread_count(n_threads))

    def score(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> float:
        """R2 averaged over outputs, or the fraction of rows with every label right."""
        X, y, sample_weight = row_for_row(X, y, sample_weight)
        predicted = self.predict(X, n_threads=n_threads)
        return default_score(
            self._coding, y, predicted, read_weights(sample_weight, len(predicted))
        )


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            "model must be what fit, load or a trainer's solve() returned, or an estimator's "
            f"model_, not a {type(model).__name__}."
        )


def predict(model: Model, X: Any, *, n_threads: int | None = None) -> Array:
    """The same as `model.predict(X)`."""
    check_model(model)
    return model.predict(X, n_threads=n_threads)
