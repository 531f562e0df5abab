import dataclasses

import matplotlib.figure
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native._base.kernels import native
from elm_native.layers import RBF, Chain, Columns, Dense, rvfl
from elm_native.significance import ErrorCurve, compare, endpoint_features, error_curve, incremental

WIDTHS = np.array([10, 20, 40, 80, 160, 320])


def planted(errors, widths=WIDTHS):
    return ErrorCurve(widths, np.asarray(errors, float), 0.0 * widths, "RMSE", "planted", 1.0, 1)


def law(widths):
    return 3 * widths**-0.7 + 0.05


@pytest.fixture
def split(smooth):
    X, y = smooth
    return X[:300], y[:300], (X[300:], y[300:])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Dense(n, activation="tanh"),
        lambda n: Dense(n, weights="pairs"),
        lambda n: RBF(n, gain=2),
        lambda n: Chain(Dense(20), Dense(n, weights="orthogonal")),
        lambda n: rvfl(n - 5),
    ],
)
@pytest.mark.parametrize(
    "options", [{"alpha": 0.1}, {"alpha": 1e-3, "solver": "svd"}, {"alpha": 0}]
)
def test_each_point_equals_a_separate_fit(split, make, options):
    X, y, (X_test, y_test) = split
    widths = [90, 7, 30] + [400] * (options["alpha"] > 0)
    curve = error_curve(
        X, y, hidden=make(8), widths=widths, validation=split[2], random_state=4, **options
    )
    models = [elm.fit(X, y, hidden=make(width), random_state=4, **options) for width in widths]
    expected = [np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)) for model in models]
    assert_array_equal(curve.widths, widths)
    assert_allclose(curve.errors, expected, rtol=1e-7)


def test_a_curve_on_fitted_features_equals_the_reference(split):
    X, y, (X_test, y_test) = split
    # Rank 5 from the sixth neuron on, so each width needs its own pseudoinverse.
    model = elm.fit(X, y, hidden=Dense(12, activation="identity"), alpha=0)
    curve = error_curve(
        X, y, hidden=model.features, widths=[2, 5, 12], validation=split[2], alpha=0
    )
    H, H_test = model.transform(X), model.transform(X_test)
    assert_allclose(
        curve.errors, elm.reference.error_curve(H, y, H_test, y_test, [2, 5, 12], alpha=0)
    )


def test_classification_with_an_automatic_alpha(satellite):
    X, y, *validation = satellite
    curve = error_curve(X, y, hidden=300, widths=[30, 300], validation=validation, random_state=0)
    assert curve.alpha == elm.fit(X, y, hidden=300, random_state=0).alpha
    for width, error in zip(curve.widths, curve.errors, strict=True):
        model = elm.fit(X, y, hidden=width, alpha=curve.alpha, random_state=0)
        assert error == pytest.approx(1 - model.score(*validation))


def test_one_pass_and_one_factorisation(split, monkeypatch):
    calls = []
    for name in ("accumulate_gram", "cholesky"):
        kernel = getattr(native, name)
        monkeypatch.setattr(native, name, lambda *a, k=kernel, n=name: (calls.append(n), k(*a))[1])
    error_curve(*split[:2], hidden=200, widths=range(10, 201, 10), alpha=1.0)
    assert calls == ["accumulate_gram", "cholesky"]


def test_rows_are_held_out_and_repeats_spread(rng):
    X, noise = rng.normal(size=(400, 5)), rng.normal(size=400)
    curve = error_curve(X, noise, hidden=9, widths=[5, 280], alpha=1e-6, repeats=3, random_state=0)
    assert curve.errors[1] > 2 * curve.errors[0] > 1.6
    assert (curve.spread > 0).all()


def test_compare_recovers_a_planted_law():
    result = compare(planted(law(WIDTHS)), planted(law(4 * WIDTHS)))
    curve = result._reference_curve
    assert_allclose([curve.a, curve.b, curve.c], [3, 0.7, 0.05], rtol=1e-5)
    assert_allclose(result.equivalent_neurons, 4, rtol=1e-4)
    assert_allclose(result.reference_neurons, 4 * WIDTHS, rtol=1e-4)
    assert_allclose(result.error_increase, 100 * (law(WIDTHS) / law(4 * WIDTHS) - 1), rtol=1e-4)
    assert result.extrapolated.tolist() == [False] * 4 + [True] * 2


def test_an_error_below_the_floor_says_so():
    result = compare(planted(law(WIDTHS)), planted([0.04] * 6))
    assert np.isinf(result.equivalent_neurons).all()
    assert "floor of 0.05" in str(result)


@pytest.mark.parametrize(
    ("curve", "reason"),
    [
        (planted([0.3] * 6), "does not fall"),
        (planted(law(WIDTHS)[::-1]), "does not fall"),
        (planted([0.3, 0.2], WIDTHS[:2]), "at least three"),
        (planted([3, 2, 1, 0, 0, 0]), "zero at width 80"),
    ],
)
def test_a_curve_that_cannot_be_fitted_says_so(curve, reason):
    with pytest.raises(ValueError, match=f"cannot be fitted.*{reason}"):
        compare(curve, planted(law(WIDTHS)))


def test_noise_saves_nothing_and_the_signal_saves_many(rng):
    X = rng.normal(size=(8000, 8))
    signal = np.column_stack([X[:, 0] * X[:, 1], np.sin(2 * X[:, 2])])
    y = 2 * signal.sum(axis=1) + X[:, 3] * X[:, 4] + X[:, 5] ** 2 + 0.3 * rng.normal(size=8000)
    options = {"repeats": 3, "random_state": 0}
    reference = error_curve(X, y, hidden=9, widths=[40, 60, 80, 160, 320, 640], **options)
    layers = {"base": Chain(Columns(range(8)), Dense(60)), "added": Columns([8, 9])}
    noise, true = (
        incremental(np.hstack([X, extra]), y, reference=reference, **layers, **options)
        for extra in (rng.normal(size=(8000, 2)), signal)
    )
    assert abs(noise.neurons_saved) < 1
    assert true.neurons_saved > 40
    assert true.neurons_saved_per_feature == true.neurons_saved / 2
    assert not true.extrapolated


def test_the_error_before_is_that_of_the_base_alone(split):
    X, y, validation = split
    options = {"validation": validation, "alpha": 0.1, "random_state": 2}
    reference = error_curve(X, y, hidden=9, widths=WIDTHS[:4], **options)
    result = incremental(X, y, base=Dense(20), added=RBF(200), reference=reference, **options)
    assert result.error_before == pytest.approx(reference.errors[1])
    assert (result.error_after < reference.errors[-1], result.extrapolated) == (True, True)


def test_results_print_convert_plot_and_save(split, tmp_path):
    curve = planted(law(WIDTHS))
    increment = incremental(*split[:2], base=Dense(9), added=Dense(9), reference=curve)
    for result in (curve, compare(curve, planted([0.04] * 6)), increment):
        frame = result.to_frame()
        assert str(result).splitlines()[1].split() == list(frame.columns)
        assert result.plot(matplotlib.figure.Figure().subplots()).get_lines()
        elm.save(result, tmp_path / "result")
        assert str(elm.load(tmp_path / "result")) == str(result)


def test_the_error_without_matplotlib_names_the_extra(python):
    with pytest.raises(RuntimeError, match="'plot' extra"):
        python("""
            import sys; sys.modules["matplotlib"] = None
            elm.significance.error_curve(np.eye(9), np.arange(9.0), hidden=3, widths=[3]).plot()
        """)


def test_endpoints_of_drawn_strokes():
    bar, ring, blank = images = np.zeros((3, 28, 28), np.uint8)
    bar[2:26, 8:12] = ring[4:24, 4:24] = 255
    ring[8:20, 8:20] = 0
    counts = endpoint_features(images, grid=2)
    assert_array_equal(counts, [[1, 0, 1, 0], [0] * 4, [0] * 4])
    with pytest.raises(ValueError, match=r"shape \(N, H, W\)"):
        endpoint_features(blank)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden": RBF(9, centers="kmeans")}, "do not nest"),
        ({"hidden": "auto"}, "Pass a layer"),
        ({"hidden": Columns([0, 1])}, "only 2 neurons"),
        ({"widths": []}, "widths must be a list"),
        ({"widths": 5}, "widths must be a list"),
        ({"widths": [0]}, "widths must be at least 1"),
        ({"repeats": 0}, "repeats"),
        ({"validation": np.ones((2, 5))}, "pair"),
        ({"validation": (np.ones((2, 4)), [1, 2])}, "In validation: X has 4 columns"),
    ],
)
def test_bad_input(split, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        error_curve(*split[:2], **{"hidden": 9, "widths": [3, 9]} | change)


def test_curves_of_different_tasks_are_not_compared():
    curve = planted(law(WIDTHS))
    with pytest.raises(ValueError, match="same task"):
        compare(curve, dataclasses.replace(curve, metric="misclassified fraction"))
