"""What the scikit-learn estimators share: their checks of X, their options and their training."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._base.extras import missing_extra

try:
    from sklearn.base import BaseEstimator
    from sklearn.utils import check_array
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise missing_extra("elm_native.sklearn", "scikit-learn 1.6 or newer", "sklearn") from error

from ._base.arrays import Array
from ._base.immutable import are_equal
from ._base.progress import ProgressOption, reporting
from ._base.seeds import RandomState
from ._data.augment import Augment
from ._data.columns.containers import is_from
from ._data.frames import in_memory, is_frame
from ._data.rows import is_sparse
from ._data.weights import read_weights
from ._features import Features
from ._format.pickles import with_default_options
from ._model.model import Model
from ._stream.resume import train_resumably
from ._stream.state import TrainerState
from ._stream.trainer import Trainer
from ._stream.without_rows import StateWithoutRows
from ._train.options import Options, read_options, takes_blanks
from .layers import Layer


def _is_same(first: Any, second: Any) -> bool:
    return are_equal(first, second) or bool(np.array_equal(first, second))


def _importances(model: Model) -> Array | None:
    if (effects := model._profile.effects()) is None:
        return None
    schema = model.features.schema
    units = effects.max(axis=0) if model.task == "regression" else effects.max()
    squares = np.square(effects / np.where(units > 0, units, 1)).sum(axis=1)
    sizes = np.sqrt(np.bincount(schema.owners[: len(squares)], squares, schema.n_columns))
    return np.asarray(sizes / (sizes.sum() or 1))


class Estimator(BaseEstimator):  # type: ignore[misc]
    hidden: str | int | Layer | Features
    missing: str

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An option that is newer than the pickle takes its default."""
        super().__setstate__(with_default_options(type(self), state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = self._takes_blanks()
        return tags

    def _takes_blanks(self) -> bool:
        return takes_blanks(self.missing, self.hidden)

    def _names(self) -> tuple[str, ...] | None:
        """What the fitted features call the columns."""
        raise NotImplementedError

    def _checked(self, X: Any, *, fitting: bool = False) -> Any:
        """Frames pass through, so that their text columns reach the model's own encoding."""
        if not fitting:
            check_is_fitted(self)
        if is_frame(X := in_memory(X)):
            X = validate_data(self, X, reset=fitting, skip_check_array=True)
            if fitting or not is_from("pandas", "DataFrame", X) or not (names := self._names()):
                return X
            is_named = hasattr(self, "feature_names_in_") and isinstance(X.columns[0], str)
            # As in scikit-learn, columns whose labels are not text go by position.
            return X if is_named else X.set_axis(list(names), axis=1)
        finite = "allow-nan" if self._takes_blanks() else True
        return validate_data(
            self, X, reset=fitting, accept_sparse="csr", ensure_all_finite=finite, allow_nd=True
        )


class Predictor(Estimator):
    _importances: Array | None = None  # Those that were measured before the estimator was pickled.

    def __init__(
        self,
        *,
        hidden: str | int | Layer | Features = "auto",
        alpha: str | float | Sequence[float] | Array = "auto",
        loss: str = "auto",
        monotone: Mapping[str | int, int] | None = None,
        scale: str | None = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        missing: str = "auto",
        augment: Augment | None = None,
        dtype: DTypeLike | None = None,
        effort: str = "normal",
        ordered: bool | str = "auto",
        random_state: RandomState = None,
        n_threads: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        self.hidden = hidden
        self.alpha = alpha
        self.loss = loss
        self.monotone = monotone
        self.scale = scale
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.missing = missing
        self.augment = augment
        self.dtype = dtype
        self.effort = effort
        self.ordered = ordered
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def __sklearn_is_fitted__(self) -> bool:
        return "_trainer" in vars(self) or "_sums" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the sums that `partial_fit` needs, but none of the rows."""
        state = dict(super().__getstate__())
        if "_trainer" in state:
            model = self.model_
            sums = StateWithoutRows.of(state.pop("_trainer")._state(), model)
            importances = getattr(self, "feature_importances_", None)
            state |= {"_model": model, "_sums": sums, "_importances": importances}
        return state

    @cached_property
    def _trainer(self) -> Trainer:
        """An unpickled estimator makes it from its sums when `partial_fit` first needs it."""
        return Trainer._of(vars(self)["_sums"].resumed(), self.n_threads, self.progress)

    def _names(self) -> tuple[str, ...] | None:
        if self._model is not None:
            return self._model.features.schema.names
        state = self._trainer._current.state
        return (
            state.accumulator.features.schema.names
            if state.accumulator
            else state.raw_rows[0].names
        )

    def _settings(self) -> dict[str, Any]:
        """The options that shape the sums."""
        given = self.get_params(deep=False).items()
        return {
            name: value
            for name, value in given
            if name not in ("n_threads", "progress", "random_state")
        }

    @property
    def model_(self) -> Model:
        """The model of all the rows so far."""
        check_is_fitted(self)
        return self._model or self._trainer.solve()

    @property
    def alpha_(self) -> float:
        return self.model_.alpha

    @property
    def feature_importances_(self) -> Array:
        """(columns,), summing to 1: the standard deviation of each one's effect on the scores."""
        model = self.model_
        if (found := _importances(model)) is None and (found := self._importances) is None:
            raise AttributeError(
                "feature_importances_ needs a sample of the rows, which is not kept of an old "
                "pickle, or of a very wide stream. Use elm_native.significance.columns."
            )
        return found.copy()

    def _checked_target(self, y: Any, dtype: str | None) -> Array:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        y = y.toarray() if is_sparse(y) else y
        if dtype is None and np.asarray(y).dtype.kind == "T":
            y = np.asarray(y).astype(object)
        return np.asarray(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"))

    def _options(self, task: str) -> Options:
        return read_options(
            hidden=self.hidden,
            alpha=self.alpha,
            loss=self.loss,
            monotone=self.monotone,
            task=task,
            scale=self.scale,
            fit_intercept=self.fit_intercept,
            solver=self.solver,
            class_weight=getattr(self, "class_weight", None),
            missing=self.missing,
            augment=self.augment,
            dtype=self.dtype,
            effort=self.effort,
            ordered=self.ordered,
            random_state=self.random_state,
            n_threads=self.n_threads,
        )

    def _fit(
        self, X: Any, y: Array, task: str, sample_weight: ArrayLike | None, groups: Any
    ) -> None:
        """Also keeps what `partial_fit` needs: the sums, or the rows where those are smaller."""
        options, weights = self._options(task), read_weights(sample_weight, len(y))
        with reporting(self.progress) as progress:
            model, state = train_resumably(X, y, weights, options, progress, groups=groups)
        self._trainer = Trainer._of(state, self.n_threads, self.progress)
        self._model: Model | None = model
        self._importances = None
        self.__dict__.pop("_sums", None)
        self._fitted_settings = self._settings()

    def _partial_fit(
        self,
        X: Any,
        y: Array,
        task: str,
        sample_weight: ArrayLike | None,
        classes: Array | None = None,
    ) -> None:
        if self.__sklearn_is_fitted__():
            fitted, now = getattr(self, "_fitted_settings", {}), self._settings()
            if changed := [name for name in fitted if not _is_same(fitted[name], now[name])]:
                raise ValueError(
                    f"{changed[0]} has changed since the first rows, so partial_fit cannot add to "
                    "them. Set it back, or call fit to start again."
                )
            trainer = self._trainer
            trainer._n_threads, trainer._progress = self.n_threads, self.progress
            if classes is not None and not np.isin(classes, self.classes_).all():
                trainer = Trainer._of(
                    trainer._state().declaring(classes), self.n_threads, self.progress
                )
        else:
            if self.ordered not in (False, "auto"):
                warnings.warn(
                    "partial_fit cannot validate on later rows, so ordered=True has no effect. "
                    "Call fit on the first rows.",
                    stacklevel=3,
                )
            options = self._options(task).for_new_trainer()
            state = replace(TrainerState.new(options, task), declared_classes=classes)
            trainer = Trainer._of(state, self.n_threads, self.progress)
        trainer.update(X, y, sample_weight=sample_weight)
        self._trainer, self._model, self._fitted_settings = trainer, None, self._settings()
        self.__dict__.pop("_sums", None)

    def _ask(self, method: str, X: Any, **options: Any) -> Any:
        """Of the model of `fit`, or after `partial_fit` of the trainer, which is quicker."""
        X = self._checked(X)
        if self._model is None:
            return getattr(self._trainer, method)(X, **options)
        return getattr(self._model, method)(X, n_threads=self.n_threads, **options)

    def predict(self, X: Any) -> Array:
        return np.asarray(self._ask("predict", X))
