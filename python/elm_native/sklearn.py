"""scikit-learn estimators. Their options are those of `elm_native.fit`."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

# This comes first, since it names the extra if scikit-learn is missing.
from ._estimators import Estimator, Predictor

# isort: split
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import column_or_1d

from ._base.arrays import Array
from ._base.limits import thread_count
from ._base.progress import ProgressOption
from ._base.seeds import RandomState
from ._data.augment import Augment
from ._data.frames import row_for_row
from ._data.targets import read_targets
from ._data.training_set import TrainingSet
from ._features import Features
from ._train.build import build_design, read_rows
from ._train.options import read_options
from .layers import Dense, Layer

__all__ = ["ELMClassifier", "ELMRegressor", "ELMTransformer"]

_TRANSFORMER_LAYER = Dense(512)


class ELMRegressor(RegressorMixin, Predictor):  # type: ignore[misc]
    """An Extreme Learning Machine for one or many numeric targets.

    After `fit`, `model_` is the `elm_native.Model` and `alpha_` the penalty in use.
    `feature_importances_` has a value for each column of X.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        X, y, sample_weight, groups = row_for_row(X, y, sample_weight, groups)
        X = self._checked(X, fitting=True)
        self._fit(X, self._checked_target(y, "numeric"), "regression", sample_weight, groups)
        return self

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows to those of `fit` and of earlier calls."""
        X, y, sample_weight = row_for_row(X, y, sample_weight)
        X = self._checked(X, fitting=not self.__sklearn_is_fitted__())
        self._partial_fit(X, self._checked_target(y, "numeric"), "regression", sample_weight)
        return self

    def __call__(self, X: Any) -> Array:
        """As `predict`, for tools such as shap that take any function for a model."""
        return self.predict(X)

    def predict_interval(self, X: Any, *, coverage: float = 0.9) -> tuple[Array, Array]:
        lower, upper = self._ask("predict_interval", X, coverage=coverage)
        return lower, upper

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Array:
        return np.asarray(self._ask("predict_quantiles", X, levels=levels))


class ELMClassifier(ClassifierMixin, Predictor):  # type: ignore[misc]
    """An Extreme Learning Machine for classes, or for a multilabel matrix of 0 and 1.

    After `fit`, `model_` is the `elm_native.Model` and `alpha_` the penalty in use.
    `feature_importances_` has a value for each column of X.
    """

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
        class_weight: str | Mapping[Any, float] | None = None,
        missing: str = "auto",
        augment: Augment | None = None,
        dtype: DTypeLike | None = None,
        effort: str = "normal",
        ordered: bool | str = "auto",
        random_state: RandomState = None,
        n_threads: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        super().__init__(
            hidden=hidden,
            alpha=alpha,
            loss=loss,
            monotone=monotone,
            scale=scale,
            fit_intercept=fit_intercept,
            solver=solver,
            missing=missing,
            augment=augment,
            dtype=dtype,
            effort=effort,
            ordered=ordered,
            random_state=random_state,
            n_threads=n_threads,
            progress=progress,
        )
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.classifier_tags.multi_class = not self.monotone
        return tags

    def _labels_and_task(self, y: Any) -> tuple[Array, str]:
        labels = self._checked_target(y, None)
        check_classification_targets(labels)
        if type_of_target(labels) == "multilabel-indicator":
            return labels, "multilabel"
        return column_or_1d(labels, warn=True), "classification"

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        X, y, sample_weight, groups = row_for_row(X, y, sample_weight, groups)
        X, (labels, task) = self._checked(X, fitting=True), self._labels_and_task(y)
        self._fit(X, labels, task, sample_weight, groups)
        self.classes_, self._indicator_dtype = np.array(self.model_.classes), labels.dtype
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows to those of `fit` and of earlier calls.

        New classes may appear at any time. `classes` may name them in advance.
        """
        first = not self.__sklearn_is_fitted__()
        X, y, sample_weight = row_for_row(X, y, sample_weight)
        X, (labels, task) = self._checked(X, fitting=first), self._labels_and_task(y)
        declared = None if classes is None or task == "multilabel" else np.unique(classes)
        self._partial_fit(X, labels, task, sample_weight, declared)
        known = labels if first else self.classes_
        known = known if declared is None else np.union1d(known, declared)
        self.classes_ = (
            np.arange(labels.shape[1]) if task == "multilabel" else np.union1d(known, labels)
        )
        self._indicator_dtype = labels.dtype
        return self

    def predict(self, X: Any) -> Array:
        predicted = super().predict(X)
        return predicted.astype(
            self._indicator_dtype if predicted.ndim == 2 else self.classes_.dtype, copy=False
        )

    def __call__(self, X: Any) -> Array:
        """As `predict_proba`, for tools such as shap that take any function for a model."""
        return self.predict_proba(X)

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(self._ask("predict_proba", X))

    def decision_function(self, X: Any) -> Array:
        """A score a class. For two classes, one score that is positive for the second."""
        scores: Array = self._ask("decision_function", X)
        if (self._model or self._trainer._current.state).task == "multilabel":
            link = self._model._link if self._model else self._trainer._accumulator().link
            return np.asarray(scores - link.loss.scores_of(np.array(0.5)))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


class ELMTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """The hidden layer alone. `hidden="auto"` is a layer of random neurons that needs no y.

    After `fit`, `features_` can be passed as `hidden=` to `elm_native.fit`.
    """

    def __init__(
        self,
        *,
        hidden: str | int | Layer | Features = "auto",
        scale: str | None = "auto",
        missing: str = "auto",
        dtype: DTypeLike | None = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.scale = scale
        self.missing = missing
        self.dtype = dtype
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.target_tags.required = isinstance(self.hidden, Layer) and self.hidden._uses_targets()
        return tags

    def _takes_blanks(self) -> bool:
        return self.missing == "impute" or (self.hidden != "auto" and super()._takes_blanks())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "features_")

    def _names(self) -> tuple[str, ...] | None:
        return self.features_.schema.names

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        hidden = _TRANSFORMER_LAYER if self.hidden == "auto" else self.hidden
        options = read_options(
            hidden=hidden,
            scale=self.scale,
            missing=self.missing,
            dtype=self.dtype,
            random_state=self.random_state,
            n_threads=self.n_threads,
        )
        schema, rows = read_rows(self._checked(X, fitting=True), y, options, [])
        task = "regression"
        if not self.__sklearn_tags__().target_tags.required:
            y = np.zeros(rows.shape[0])
        elif y is None:
            raise ValueError(f"{hidden!r} requires y to be passed, but the target y is None.")
        elif type_of_target(y, raise_unknown=True) in ("binary", "multiclass"):
            task = "classification"
        data = TrainingSet(rows, read_targets(y, task, rows.shape[0]), None)
        design = build_design(schema, data, options)
        self.features_ = design.features.with_local(design.local.given if design.local else None)
        self._n_features_out = self.features_.width
        return self

    def transform(self, X: Any) -> Array:
        X = self._checked(X)
        rows = self.features_.confined(self.features_.schema.read(X))
        return self.features_.transform(rows, thread_count(self.n_threads))
