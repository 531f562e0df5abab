import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import datasets
import elm_native as elm
from elm_native._base.kernels import native
from elm_native._cli.demo import load_satellite
from elm_native.layers import RBF, Concat, Dense, Identity, broad, cascade, rvfl
from elm_native.selection import grow, prune


@pytest.mark.parametrize("alpha", [0.1, 0, 1e-13, "auto"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_grown_model_equals_a_fit_of_its_width(smooth, alpha, fit_intercept):
    options = {"fit_intercept": fit_intercept, "random_state": 0}
    grown = grow(*smooth, hidden=Dense(333), step=25, alpha=alpha, **options)
    fitted = elm.fit(*smooth, hidden=grown.n_hidden, alpha=grown.alpha, **options)
    assert grown.n_hidden > 150
    assert_allclose(grown.coef, fitted.coef, atol=1e-7)
    assert_allclose(
        grown.predict_interval(smooth[0]), fitted.predict_interval(smooth[0]), atol=1e-7
    )


@pytest.mark.parametrize("given", [True, False])
def test_growth_stops_when_neurons_no_longer_help(smooth, rng, given):
    X, y = smooth[0], smooth[0][:, 0] + rng.normal(size=1000)
    validation = (X[700:], y[700:]) if given else None
    model = grow(
        X[:700], y[:700], hidden=10**5, step=10, alpha=1.0, validation=validation, random_state=0
    )
    assert model.n_hidden <= 50
    assert f"to {model.n_hidden} of 100000" in str(model.report)


def test_growth_extends_the_factorisation(smooth, monkeypatch):
    calls, cholesky = [], native.cholesky
    monkeypatch.setattr(
        native, "cholesky", lambda *a: (calls.append((len(a[1]), a[7])), cholesky(*a))[1]
    )
    grow(*smooth, hidden=600, step=100, alpha=0.1, patience=1, tol=0, random_state=0)
    sizes, known = np.transpose(calls)
    assert len(sizes) > 2
    assert known[1:].tolist() == (sizes[:-1] // native.block_side * native.block_side).tolist()


def test_a_broad_network_grows_past_its_mapped_features(smooth):
    network = broad(10, 5, 300)
    grown = grow(*smooth, hidden=network, step=5, patience=6, alpha=0.1, random_state=0)
    fitted = elm.fit(*smooth, hidden=broad(10, 5, grown.n_hidden - 50), alpha=0.1, random_state=0)
    assert grown.score(*smooth) > 0.9
    assert_allclose(grown.coef, fitted.coef, atol=1e-7)


def test_pruning_beats_random_neurons_on_satellite():
    X, y = load_satellite()
    pruned, random = [], []
    for seed in range(5):
        train, test = datasets.split(len(X), 4400, seed)
        wide, narrow = (
            elm.fit(X[train], y[train], hidden=n, random_state=seed) for n in (2000, 200)
        )
        pruned.append(1 - prune(wide, X[train], y[train], n_hidden=200).score(X[test], y[test]))
        random.append(1 - narrow.score(X[test], y[test]))
    assert np.mean(pruned) <= 0.9 * np.mean(random)


def test_pruning_finds_planted_neurons(rng, tmp_path):
    X = rng.normal(size=(1500, 6))
    layer = Concat(Dense(150, activation="sin", gain=3), Identity(), RBF(50, gain=3))
    H = elm.fit(X, X[:, 0], hidden=layer, random_state=0).transform(X)
    y = H[:, [17, 90, 152]].sum(axis=1) + 0.1 * rng.normal(size=1500)
    elm.save(prune(elm.fit(X, y, hidden=layer, random_state=0), X, y), tmp_path / "model")
    assert_allclose(elm.load(tmp_path / "model").transform(X), H[:, [17, 90, 152]], atol=1e-12)


def test_a_pruned_readout_is_a_fit_on_the_kept_neurons(smooth):
    model = elm.fit(*smooth, hidden=1200, alpha=0, fit_intercept=False, random_state=0)
    pruned = prune(model, *smooth, n_hidden=40, alpha=0.5)
    coef, _ = elm.reference.readout(pruned.transform(smooth[0]), smooth[1], alpha=0.5)
    assert_allclose(pruned.coef[:, 0], coef, atol=1e-9)
    with pytest.raises(ValueError, match="only 40 neurons"):
        prune(pruned, *smooth, n_hidden=41)


@pytest.mark.parametrize(
    ("layer", "width", "fixed", "trained"),
    [
        (cascade(0, 9), 5, 0, 5),
        (rvfl(9), 14, 45, 14),
        (broad(2, 3, 9), 15, 5 * 6 + 6 * 9, 15),
        (cascade(3, 9), 32, 9 * (5 + 14 + 23), 32),
        (cascade(3, 9, modified=True), 15, 9 * (5 + 6 + 6), 14 + 15 + 15),
    ],
)
def test_a_model_reports_its_connections(smooth, layer, width, fixed, trained):
    model = elm.fit(*smooth, hidden=layer, random_state=0)
    assert (model.n_hidden, model.report.fixed_connections) == (width, fixed)
    assert model.report.trained_connections == trained


def test_each_stage_of_a_cascade_builds_on_the_last(smooth):
    X, y = smooth
    one, two = (elm.fit(X, y, hidden=cascade(n, 20), random_state=0).transform(X) for n in (1, 2))
    assert_array_equal(two[:, :25], one)
    scores = [
        elm.fit(X[:750], y[:750], hidden=cascade(n, 20, modified=True), random_state=0).score(
            X[750:], y[750:]
        )
        for n in (1, 6)
    ]
    assert scores[1] > scores[0] + 0.05


def test_pruning_keeps_every_neuron_if_all_are_needed(rng):
    X = rng.normal(size=(400, 8))
    model = elm.fit(X, X.sum(axis=1), hidden=Identity())
    assert prune(model, X, X.sum(axis=1)).n_hidden == 8
