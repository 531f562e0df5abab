"""The format is free of the classes: either can change without breaking what is stored."""

import dataclasses
import inspect
import io
import pickle
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
from elm_native._format import kinds, tree
from elm_native._format.kind import Field, Kind
from elm_native._format.migrations import FORMAT_VERSION
from elm_native._model import calibration
from elm_native._model.report import Report
from elm_native.layers import Dense, _dense
from elm_native.sklearn import ELMRegressor
from make_golden import GOLDEN, inputs, outcome, read

# Attributes that are left out on purpose.
NOT_STORED = {
    "model": {"_verdict"},  # Its two results are stored.
    "options": {"threads"},
    "gram statistics": {"n_known", "rounding"},
    "qr statistics": {"precision"},
}


@pytest.mark.parametrize("name", sorted(set(kinds.KINDS) - {"pickled trainer"}))
def test_no_attribute_is_lost(name):
    kind = kinds.KINDS[name]
    stored = {field.attribute or key for key, field in kind.fields.items()}
    assert {each.name for each in dataclasses.fields(kind.cls)} - stored == NOT_STORED.get(
        name, set()
    )


@pytest.mark.parametrize("name", ["rows-model.elm", "rows-model.pickle"])
def test_a_field_can_be_added_and_an_old_file_still_opens(monkeypatch, tmp_path, name):
    @dataclasses.dataclass(frozen=True)
    class Later(Report):
        seconds: float = 1.0

    before = read(GOLDEN / "1" / name)
    later = Kind("report", Later, kinds.KINDS["report"].fields | {"seconds": Field(float, -1.0)})
    monkeypatch.setitem(kinds.KINDS, "report", later)
    monkeypatch.setitem(tree._KIND_OF_CLASS, Later, later)
    model = read(GOLDEN / "1" / name)
    assert model.report.seconds == -1
    assert_array_equal(model.predict(inputs("rows")), before.predict(inputs("rows")))
    verdict = dataclasses.replace(model.report, seconds=2.5), model._uncertainty
    timed = dataclasses.replace(model, _verdict=lambda: verdict)
    elm.save(timed, tmp_path / "model")
    assert elm.load(tmp_path / "model").report.seconds == 2.5


def test_an_estimator_gets_options_that_are_newer_than_its_pickle():
    estimator = read(GOLDEN / "1" / "rows-regressor.pickle")
    del estimator.solver
    restored = pickle.loads(pickle.dumps(estimator))
    assert (
        restored.get_params()["solver"]
        == inspect.signature(ELMRegressor).parameters["solver"].default
    )
    assert restored.alpha == 0.1


def names_in(content):
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return {name for name in found if name.startswith("elm_native")}


@pytest.mark.parametrize(
    "path", sorted((GOLDEN / "1").glob("*.pickle")), ids=lambda path: path.stem
)
def test_a_new_pickle_names_one_entry_point(path):
    stored = read(path)
    own = {f"elm_native.sklearn.{type(stored).__name__}"}
    assert names_in(pickle.dumps(stored)) - own == {"elm_native._state.restore"}


def test_a_subclass_is_pickled_as_its_stored_kind():
    class Mine(elm.Trainer):
        pass

    assert names_in(pickle.dumps(Mine())) == {"elm_native._state.restore"}


def test_a_newer_pickle_asks_for_an_upgrade():
    restore, (_, content, arrays) = Dense(3).__reduce__()
    with pytest.raises(ValueError, match="Upgrade"):
        restore(FORMAT_VERSION + 1, content, arrays)


def test_a_model_keeps_the_constants_that_it_was_fitted_with(monkeypatch, smooth):
    X, y = smooth
    monkeypatch.setattr(_dense, "_HADAMARD_ROUNDS", 2)
    model = elm.fit(X, y > 0, hidden=Dense(70, weights="hadamard"), alpha=1.0)
    other = calibration.Calibration(np.ones(2), floor=0.3)
    content, scores = (
        pickle.dumps(dataclasses.replace(model, _verdict=lambda: (model.report, other))),
        model.decision_function(X),
    )
    monkeypatch.undo()
    odds = np.exp(scores) * (np.maximum(scores, 0) + 0.3)
    assert_allclose(pickle.loads(content).predict_proba(X), odds / odds.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    "name",
    [
        "_fit.fit",
        "_model.predict",
        "_model.Model",
        "_storage.load",
        "_storage.save",
        "_linalg.pinv",
        "_config.show_config",
        "_augment.Augment",
        "_trainer.Trainer",
    ],
)
def test_references_pickled_by_release_1_resolve(name):
    module, attribute = name.split(".")
    assert pickle.loads(f"celm_native.{module}\n{attribute}\n.".encode()) is getattr(elm, attribute)


def test_a_function_is_pickled_under_its_public_name():
    assert names_in(pickle.dumps(elm.fit)) == {"elm_native.fit"}


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="cloudpickle stores Python's bytecode")
@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 cannot read the arrays in this pickle")
def test_a_trainer_from_cloudpickle_under_release_1():
    trainer = pickle.loads((GOLDEN / "1" / "rows-trainer.cloudpickle").read_bytes())
    with np.load(GOLDEN / "1" / "expected.npz") as expected:
        assert_allclose(outcome(trainer, "rows"), expected["rows-trainer"], atol=1e-6)
