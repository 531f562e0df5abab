"""The logistic and Poisson readouts of a named layer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import elm_native as elm
from elm_native import reference
from elm_native._base import rules
from elm_native._data.targets import Coding
from elm_native._readout.loss import loss_for
from elm_native.layers import Identity, Kernel

KINDS = ["two classes", "four classes", "labels", "counts", "two amounts"]


def problem(kind, n_rows=600, seed=0):
    """X, y and the name of its loss."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    score = X[:, 0] + np.sin(2 * X[:, 1])
    noisy = score + rng.logistic(size=n_rows)
    y = {
        "two classes": noisy > 1,
        "four classes": np.array(list("abcd"))[np.digitize(noisy, [-1, 0, 4])],
        "labels": np.c_[noisy > 0, noisy > 4, X[:, 2] + rng.logistic(size=n_rows) > 0],
        "counts": rng.poisson(np.exp(score)),
        "two amounts": rng.gamma(1, np.exp(score)[:, None] * [1, 20]),
    }[kind]
    return X, y, "poisson" if kind in KINDS[3:] else "logistic"


def expected(model, X):
    return model.predict(X) if model.task == "regression" else model.predict_proba(X)


@pytest.mark.parametrize("kind", KINDS)
def test_the_terms_are_the_derivatives_of_the_deviance(rng, kind):
    _, y, name = problem(kind, 50)
    coding = Coding.of(
        {"labels": "multilabel"}.get(kind, "classification" if "classes" in kind else "regression"),
        y,
    )
    loss, targets = loss_for(name, coding), coding.encode(y).block(slice(None))
    scores, step = rng.normal(size=(2, *targets.shape))
    before, after = (loss.terms(targets, scores + each * step) for each in (-1e-6, 1e-6))
    slopes = (after.deviances - before.deviances) / 2e-6
    assert_allclose(slopes, -2 * (before.pulls * step).sum(axis=1), rtol=1e-4, atol=1e-4)
    assert_allclose(loss.expected(loss.scores_of(means := loss.expected(scores))), means)


@pytest.mark.parametrize("alpha", [0.01, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_scikit_learn(rng, kind, alpha, fit_intercept):
    (X, y, loss), weights = problem(kind), rng.uniform(0, 3, 600)
    shared = {"fit_intercept": fit_intercept}
    model = elm.fit(
        X, y, hidden=40, loss=loss, alpha=alpha, sample_weight=weights, random_state=0, **shared
    )
    hidden, shared = model.transform(X), shared | {"solver": "newton-cholesky", "tol": 1e-11}
    if loss == "poisson":
        peer = PoissonRegressor(alpha=alpha / weights.sum(), **shared)
        theirs = [peer.fit(hidden, each, weights).predict(hidden) for each in y.reshape(600, -1).T]
        assert_allclose(model.predict(X).reshape(600, -1).T, theirs, rtol=1e-4)
    elif kind == "labels":
        peer = LogisticRegression(C=1 / alpha, **shared)
        theirs = [peer.fit(hidden, each, weights).predict_proba(hidden)[:, 1] for each in y.T]
        assert_allclose(model.predict_proba(X).T, theirs, atol=1e-5)
    else:
        peer = LogisticRegression(C=1 / alpha, **shared).fit(hidden, y, weights)
        assert_allclose(model.predict_proba(X), peer.predict_proba(hidden), atol=1e-5)
    assert_allclose(model.decision_function(X), hidden @ model.coef + model.intercept, atol=1e-9)


@pytest.mark.parametrize("n_rows", [30, 600, 5000])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("kind", "link"),
    [("four classes", "softmax"), ("labels", "sigmoid"), ("counts", "exponential")],
)
def test_it_equals_the_reference_with_fewer_or_more_rows_than_its_sample(kind, link, dtype, n_rows):
    X, y, loss = problem(kind, n_rows, seed=2)
    model = elm.fit(X, y, hidden=35, loss=loss, alpha=0.5, dtype=dtype, random_state=0)
    hidden, targets = model.transform(X).astype(float), model._coding.encode(y).block(slice(None))
    coef, intercept = reference.reweighted_readout(hidden, targets, link, alpha=0.5)
    theirs = reference.LINKS[link](hidden @ coef + intercept)
    tolerance = 1e-5 if dtype == "float64" else 2e-3
    assert_allclose(
        expected(model, X).reshape(theirs.shape), theirs, atol=tolerance, rtol=tolerance
    )


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(2000) // 10}, {"ordered": True}])
@pytest.mark.parametrize("hidden", [300, Kernel(100), "auto"])
def test_alpha_is_chosen_and_the_error_is_estimated(hidden, options):
    X, y, loss = problem("two classes", 8000)
    model = elm.fit(X[:2000], y[:2000], hidden=hidden, loss=loss, random_state=0, **options)
    real = 1 - model.score(X[2000:], y[2000:])
    assert real < 0.27
    assert model.report.estimated_error == pytest.approx(real, abs=0.05)


@pytest.mark.parametrize("alpha", [0, 1e-9, "auto"])
@pytest.mark.parametrize("hidden", [Identity(), 200, "auto"])
def test_separable_classes_get_a_finite_model(rng, alpha, hidden):
    X = rng.normal(size=(150, 2))
    X[:, 0] += np.sign(X[:, 0])
    model = elm.fit(X, X[:, 0] > 0, hidden=hidden, loss="logistic", alpha=alpha, random_state=0)
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize("size", [1e-9, 1e9, 1e18])
@pytest.mark.parametrize("hidden", [30, "auto"])
def test_the_size_of_counts_hardly_matters(hidden, size):
    X, y, loss = problem("counts")
    usual, scaled = (
        elm.fit(X, y * each, hidden=hidden, loss=loss, random_state=0) for each in (1.0, size)
    )
    assert np.median(np.abs(scaled.predict(X) / size / usual.predict(X) - 1)) < 0.05


def test_a_label_or_an_output_that_never_occurs(rng):
    X, y, _ = problem("labels")
    y[:, 1] = False
    assert elm.fit(X, y, hidden=20, loss="logistic").predict_proba(X)[:, 1].max() < 1e-6
    assert elm.fit(X, y * 1.0, hidden=20, loss="poisson").predict(X)[:, 1].max() < 1e-6


def test_altered_copies_of_images_take_part(rng):
    X = rng.normal(size=(300, 4, 4))
    y, options = X[:, 0, 0] > 0, {"hidden": Identity(), "loss": "logistic", "alpha": 1}
    coef = elm.fit(X, y, augment=elm.Augment(flip=True, shift=0), **options).coef[:, 1]
    assert coef[3] > 0.5 * coef[0] > 5 * np.abs(coef[4:]).mean()


def test_a_loop_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(rules.Reweighting, "MOST_STEPS", 1)
    X, y, loss = problem("four classes")
    assert "still improving" in str(elm.fit(X, y, hidden=20, loss=loss, alpha=1).report)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.zeros(40), {"loss": "poisson"}, "zero in every row"),
        (np.arange(40.0) - 3, {"loss": "poisson"}, "from zero up, but y is -3 at row 0"),
        (np.arange(40.0), {"loss": "logistic"}, "needs classes or labels"),
        (np.arange(40) < 9, {"loss": "poisson", "task": "classification"}, "needs a regression"),
        (np.arange(40) < 9, {"loss": "logistic", "solver": "svd"}, "squared loss only"),
        (np.arange(40.0), {"loss": "huber"}, "loss"),
    ],
)
@pytest.mark.parametrize("hidden", [5, "auto"])
def test_refusals(rng, y, options, message, hidden):
    with pytest.raises(ValueError, match=message):
        elm.fit(rng.normal(size=(40, 2)), y, hidden=hidden, **options)


def test_the_curves_and_the_selection_take_a_loss():
    X, y, loss = problem("counts")
    options, new = {"loss": loss, "alpha": 1, "random_state": 0}, problem("counts", seed=1)[:2]
    curve = elm.significance.error_curve(X, y, hidden=20, widths=[5, 20], validation=new, **options)
    for width, error in zip(curve.widths, curve.errors, strict=True):
        model = elm.fit(X, y, hidden=int(width), **options)
        assert error == pytest.approx(np.sqrt(np.mean((model.predict(new[0]) - new[1]) ** 2)))
    grown = elm.selection.grow(X, y, hidden=40, step=10, **options)
    assert_allclose(
        grown.predict(X), elm.fit(X, y, hidden=grown.n_hidden, **options).predict(X), 1e-4
    )
    pruned = elm.selection.prune(elm.fit(X, y, hidden=100, **options), X, y * 1.0, n_hidden=20)
    assert pruned.report.loss == "poisson"
    assert pruned.score(*new) > model.score(*new)
