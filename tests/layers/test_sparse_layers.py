"""Categories that interact, and free text."""

import pickle
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elm_native as elm
import elm_native.onnx
from elm_native._base import rules
from elm_native.layers import Chain, Concat, Dense, Effects, Identity, Words
from elm_native.sklearn import ELMRegressor
from streams import feed


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def shops(law, n_shops, count, seed=0):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(n_shops, 6))
    shop, day, x = (
        rng.integers(n_shops, size=count),
        rng.integers(6, size=count),
        rng.normal(size=(2, count)),
    )
    X = pd.DataFrame(
        {
            "shop": np.char.add("s", shop.astype(str)),
            "day": pd.Categorical(day),
            "a": x[0],
            "b": x[1],
        }
    )
    y = {
        "level": effects[shop, 0] + 10 * x[0],
        "beside a product": effects[shop, 0] + 2 * np.tanh(x[0]) * np.tanh(x[1]),
        "slope": effects[shop, 0] * x[0],
        "pair": effects[shop, day],
    }[law]
    return X, y + 0.1 * rng.normal(size=count)


@pytest.mark.parametrize("law", ["level", "beside a product", "slope", "pair"])
@pytest.mark.parametrize(("n_shops", "most"), [(20, 0.16), (300, 0.45)])
def test_the_automatic_layer_learns_categories_on_either_side_of_its_room(law, n_shops, most):
    model = elm.fit(*shops(law, n_shops, 2000 + 30 * n_shops), random_state=0)
    assert (model.features.schema.joint is None) == (n_shops < rules.Effects.MOST_NEURONS)
    assert (error := rmse(model, *shops(law, n_shops, 2000, 1))) < most
    assert model.report.estimated_error == pytest.approx(error, rel=0.25)


def test_named_effects_are_a_neuron_for_each_category():
    X, y = shops("level", 30, 900)
    hidden = elm.fit(X[["shop"]], y, hidden=Effects(), random_state=0).transform(X)
    assert_array_equal(hidden, X.shop.to_numpy()[:, None] == np.unique(X.shop))
    model = elm.fit(*shops("slope", 30, 3000), hidden=Concat(Effects(), Identity()), random_state=0)
    assert rmse(model, *shops("slope", 30, 500, 1)) < 0.13
    assert_allclose(
        model.decision_function(X), model.transform(X) @ model.coef + model.intercept, atol=1e-9
    )


@pytest.mark.parametrize("n_shops", [20, 300])
def test_effects_export_rank_their_columns_and_keep_a_column_monotone(n_shops, tmp_path):
    (X, y), (X_new, y_new) = shops("slope", n_shops, 6000), shops("slope", n_shops, 500, 1)
    estimator = ELMRegressor(random_state=0).fit(X, y)
    model = estimator.model_
    found = elm.significance.columns(model, X_new, y_new, random_state=0).importance
    assert_allclose(found, [2, 0, 2, 0], atol=0.5)
    assert estimator.feature_importances_[[0, 2]].min() > 0.25
    elm.onnx.export(model, tmp_path / "model")
    places = {label: at for at, label in enumerate(model.features.schema.kinds[0].labels)}
    cells = X_new.assign(shop=X_new.shop.map(places).fillna(-1)).to_numpy(float)
    exported = onnxruntime.InferenceSession(tmp_path / "model").run(None, {"X": cells})[0]
    assert np.quantile(np.abs(exported - model.predict(X_new)), 0.99) < 1e-5
    rising = elm.fit(X, y, monotone={"a": 1}, random_state=0)
    assert (rising.predict(X_new.assign(a=X_new.a + 0.5)) >= rising.predict(X_new) - 1e-9).all()


def messages(count, seed=0, script="latin"):
    rng, source = np.random.default_rng(seed), np.random.default_rng(9)
    letters = (
        list("bcdfglmnprstaeiou") if script == "latin" else list(map(chr, range(0x4E00, 0x5200)))
    )
    words = ["".join(source.choice(letters, 6 if script == "latin" else 2)) for _ in range(300)]
    picks, x = rng.integers(300, size=(count, 8)), rng.normal(size=count)
    texts = [(" " if script == "latin" else "").join(words[at] for at in row) for row in picks]
    y = (source.normal(size=300) * (np.arange(300) < 60))[picks].sum(axis=1) + x
    return pd.DataFrame({"message": texts, "x": x}), y + 0.3 * rng.normal(size=count)


@pytest.mark.parametrize("script", ["latin", "chinese"])
@pytest.mark.parametrize(
    "hidden", ["auto", Concat(Words(), Identity()), Chain(Concat(Words(), Identity()), Dense(200))]
)
def test_words_are_inputs(script, hidden):
    model = elm.fit(*messages(3000, 0, script), hidden=hidden, random_state=0)
    assert (error := rmse(model, *messages(1000, 1, script))) < 0.6
    assert model.report.estimated_error == pytest.approx(error, rel=0.25)


def test_a_list_of_texts_is_a_table_of_one_column():
    (X, y), (X_new, y_new) = messages(2000), messages(500, 1)
    model = elm.fit(list(X.message), y - X.x > 0.5, random_state=0)
    assert model.score(X_new.message.to_numpy(), y_new - X_new.x > 0.5) > 0.85


def test_misspelt_names_are_known_by_their_letters(rng):
    names = ["".join(rng.choice(list("bcdfglmnprstaeiou"), 9)) for _ in range(40)]
    picks, places = rng.integers(40, size=3000), rng.integers(9, size=(3000, 2))
    spelt = [
        names[at][:i] + "wxyz"[j % 4] * (j % 3) + names[at][i + 1 :]
        for at, (i, j) in zip(picks, places, strict=True)
    ]
    X, y = pd.DataFrame({"firm": spelt}), rng.normal(size=40)[picks]
    assert elm.fit(X[:1000], y[:1000], random_state=0).score(X[1000:], y[1000:]) > 0.93


def test_words_that_foretell_nothing_are_set_aside(rng):
    X = messages(1000)[0]
    model = elm.fit(X, X.x + rng.normal(size=1000), random_state=0)
    assert "'message' is set aside: its words do not foretell" in str(model.report)


def test_a_model_stores_no_text_and_refuses_onnx(tmp_path):
    X, y = messages(600)
    X = X.loc[np.arange(900) % 600]
    estimator = ELMRegressor(random_state=0).fit(X, y[X.index] + np.arange(900) % 2 / 9)
    elm.save(estimator.model_, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        stored = b"".join(map(archive.read, archive.namelist())) + pickle.dumps(estimator)
    assert not any(word.encode() in stored for word in " ".join(X.message[:20]).split())
    with pytest.raises(ValueError, match=r"'message' is text.*categorical"):
        elm.onnx.export(estimator.model_, tmp_path / "graph")
    ranking = elm.significance.columns(estimator.model_, *messages(300, 1), random_state=0)
    assert ranking.columns == ("message", "x")
    assert ranking.importance.min() > 0.3


@pytest.mark.parametrize(
    "make", [messages, lambda count, seed=0: shops("pair", 300, 3 * count, seed)]
)
@pytest.mark.parametrize("is_loaded", [False, True])
def test_a_refit_never_shows_a_row_its_own_target(make, is_loaded):
    (X, y), new = make(2000), make(1000, 1)
    model = elm.fit(X, y, random_state=0)
    features = (pickle.loads(pickle.dumps(model)) if is_loaded else model).features
    refit = elm.fit(X, y, hidden=features, random_state=0)
    assert rmse(refit, *new) < 1.1 * rmse(model, *new)
    assert refit.report.estimated_error == pytest.approx(rmse(refit, *new), rel=0.25)


def test_a_trainer_and_the_command_line_take_text(cli):
    (X, y), (X_new, y_new) = messages(2400), messages(500, 1)
    assert rmse(feed(elm.Trainer(random_state=0), X, y, 300).solve(), X_new, y_new) < 0.7
    X.assign(y=y).to_csv("old.csv", index=False)
    X_new.assign(y=y_new).to_csv("new.csv", index=False)
    assert cli.json("fit", "old.csv", "--target", "y", "-o", "m")["columns"][0]["read_as"] == "text"
    assert (found := cli.json("evaluate", "m", "new.csv"))["rmse"] < 0.6
    assert found["notes"] == []
    assert cli.json("update", "m", "new.csv")["score"] < 0.7


def test_what_the_sparse_layers_refuse(smooth):
    X, y = messages(100)
    for hidden, given, message in [
        (Words(), smooth, "Words needs text"),
        (Effects(), smooth, "Effects needs categories"),
        (Chain(Dense(3), Words()), (X, y), "comes first"),
        (
            "auto",
            (X.assign(message=[*X.message[1:], "word " * 30_000]), y),
            "at row 99.*limit is 131,072",
        ),
        (Words(), (X.assign(**{f"m{at}": X.message for at in range(64)}), y), "65 columns of text"),
    ]:
        with pytest.raises(ValueError, match=message):
            elm.fit(*given, hidden=hidden)
