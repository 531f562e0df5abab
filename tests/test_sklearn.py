import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from threadpoolctl import threadpool_limits

import elm_native as elm
from elm_native._base.kernels import native
from elm_native.layers import RBF, Concat, Dense
from elm_native.sklearn import ELMClassifier, ELMRegressor, ELMTransformer


def expected_failures(estimator):
    if getattr(estimator, "alpha", None) != "auto":
        return {}
    reason = "the layer and alpha are chosen from sampled rows"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@parametrize_with_checks(
    [
        ELMRegressor(),
        ELMClassifier(),
        ELMTransformer(),
        ELMRegressor(hidden=100, alpha=0.1),
        ELMClassifier(hidden=100, alpha=0.1, missing="impute"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [ELMRegressor, ELMClassifier, ELMTransformer])
def test_reordered_columns_raise_as_is_the_rule(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind(hidden=10))


def test_cross_validation_on_iris():
    assert cross_val_score(ELMClassifier(random_state=0), *load_iris(return_X_y=True)).mean() > 0.9


def test_grid_search_in_worker_processes(smooth):
    pipeline = make_pipeline(ELMRegressor(random_state=0))
    grid = {"elmregressor__hidden": [2, Concat(Dense(100), RBF(100))]}
    search = GridSearchCV(pipeline, grid, n_jobs=2, cv=3).fit(*smooth)
    assert isinstance(search.best_params_["elmregressor__hidden"], Concat)
    assert search.best_score_ > 0.9


def test_estimators_are_the_function(smooth):
    X, y = smooth
    estimator = ELMRegressor(hidden=RBF(50), random_state=3).fit(X, y)
    model = elm.fit(X, y, hidden=RBF(50), random_state=3)
    restored = pickle.loads(pickle.dumps(estimator))
    reusing = clone(ELMRegressor(hidden=model.features, alpha=model.alpha)).fit(X, y)
    for same in (estimator, restored, reusing):
        assert_array_equal(same.predict(X), model.predict(X))
    assert_array_equal(restored.predict_interval(X), model.predict_interval(X))


def test_frames_with_text_and_set_output(smooth):
    X, y = smooth
    frame = pd.DataFrame(X, columns=list("abcde"), index=np.arange(1000) + 5)
    frame["side"] = np.where(y > 0, "up", "down")
    transformer = ELMTransformer(hidden=20).set_output(transform="pandas")
    out = transformer.fit_transform(frame)
    assert (out.columns[-1], out.index[0]) == ("elmtransformer19", 5)
    assert ELMClassifier(hidden=50).fit(frame, y > 0).score(frame, y > 0) == 1


def test_the_transformer_takes_y_only_where_its_layer_needs_it(smooth):
    transformer = ELMTransformer(hidden=Dense(200, weights="pairs"), random_state=0)
    assert make_pipeline(transformer, Ridge()).fit(*smooth).score(*smooth) > 0.9
    with pytest.raises(ValueError, match="requires y"):
        transformer.fit(smooth[0])


def test_threadpoolctl_is_obeyed(smooth, monkeypatch):
    used, dense_layer = set(), native.dense_layer
    monkeypatch.setattr(native, "dense_layer", lambda *a: (used.add(a[-1]), dense_layer(*a)))
    with threadpool_limits(1):
        ELMRegressor(hidden=50).fit(*smooth).predict(smooth[0])
    assert used == {1}


def test_the_error_without_scikit_learn_names_the_extra(python):
    with pytest.raises(RuntimeError, match="'sklearn' extra"):
        python("import sys; sys.modules['sklearn'] = None; import elm_native.sklearn")


@pytest.mark.parametrize("hidden", [50, 900])
def test_partial_fit_continues_after_fit_and_after_loading(smooth, hidden):
    X, y = smooth
    estimator = ELMRegressor(hidden=hidden, alpha=0.1, random_state=0).fit(X[:600], y[:600])
    features = estimator.model_.features
    estimator = pickle.loads(pickle.dumps(estimator.partial_fit(X[600:610], y[600:610])))
    estimator.partial_fit(X[610:], y[610:])
    expected = elm.fit(X, y, hidden=features, alpha=0.1)
    np.testing.assert_allclose(estimator.model_.coef, expected.coef, atol=1e-6)
    np.testing.assert_allclose(estimator.predict(X), expected.predict(X), atol=1e-6)


def test_partial_fit_meets_new_classes():
    X, y = load_iris(return_X_y=True)
    declared, open_ended = ELMClassifier(random_state=0), ELMClassifier(random_state=0)
    assert declared.partial_fit(X[:10], y[:10], classes=[0, 1, 2]).predict_proba(X).shape == (
        150,
        3,
    )
    for rows in np.split(np.arange(150), 15):
        open_ended.partial_fit(X[rows], y[rows] * 10)
    assert_array_equal(open_ended.classes_, [0, 10, 20])
    assert open_ended.score(X, y * 10) > 0.95


@pytest.mark.parametrize("hidden", ["auto", 300])
def test_selectors_work_on_the_users_columns(rng, hidden):
    X = rng.normal(size=(1000, 6))
    estimator = ELMRegressor(hidden=hidden, random_state=0)
    y = np.cos(2 * X[:, 1]) + 0.7 * X[:, 4]
    for selector in (SelectFromModel(estimator), RFE(estimator, n_features_to_select=2)):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4]
    assert not hasattr(estimator, "feature_importances_")
    assert not hasattr(estimator.fit(X, y), "coef_")


def test_a_category_has_one_importance(rng):
    X = pd.DataFrame({"noise": rng.normal(size=600), "shop": rng.choice(list("abcd"), 600)})
    estimator = ELMClassifier(random_state=0).partial_fit(X, X.shop > "b")
    assert estimator.feature_importances_ == pytest.approx([0, 1], abs=0.05)
