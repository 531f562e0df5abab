import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from elm_native import reference

TEXTS = [
    "",
    "a",
    "to be, or not to be!",
    "東京へ行きます。ok",
    "naïve café 5€ 😀😀",
    "مرحبا، بك",
    "x" * 999,
]


def hashed(native, texts, has_letters, threads=2):
    characters = np.array([ord(each) for text in texts for each in text], np.uint32)
    return native.hash_terms(characters, np.cumsum([0, *map(len, texts)]), has_letters, threads)


def counts_of(found):
    starts, columns, values = found
    spans = map(slice, starts[:-1], starts[1:])
    return [dict(zip(columns[each].tolist(), values[each].tolist(), strict=True)) for each in spans]


def arrays(matrix):
    matrix = scipy.sparse.csr_array(matrix)
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype("f")


def dense(found, width):
    starts, columns, values = found
    return scipy.sparse.csr_array(
        (values, columns.astype(int), starts), (len(starts) - 1, width)
    ).toarray()


@pytest.mark.parametrize("has_letters", [False, True])
def test_terms_are_the_reference(native, has_letters):
    expected = [reference.terms(text, has_letters=has_letters) for text in TEXTS]
    assert counts_of(hashed(native, TEXTS * 50, has_letters)) == expected * 50


@given(st.text(max_size=30))
def test_any_text_has_the_terms_of_the_reference(native, text):
    assert counts_of(hashed(native, [text], True)) == [reference.terms(text, has_letters=True)]


def test_a_script_without_blanks_has_a_word_for_each_character(native):
    (joined,), (apart,) = (
        counts_of(hashed(native, [text], True)) for text in ("很好吃", "很 好 吃")
    )
    assert joined == apart
    assert len(joined) == 3 + 2 + 1


@pytest.mark.parametrize("step", [1, 3, 10**6])
def test_weighed_terms_are_the_reference(native, rng, step):
    terms = hashed(native, TEXTS * 30, True)
    vocabulary = np.unique(terms[1])[::step].copy()
    weights = rng.random(len(vocabulary), np.float32)
    counts = np.array(
        [[row.get(each, 0) for each in vocabulary.tolist()] for row in counts_of(terms)]
    )
    found = dense(native.weigh_terms(terms, vocabulary, weights, 2), len(vocabulary))
    assert_allclose(found, reference.weighed_terms(counts, weights), atol=1e-6)


def test_products_and_transposes(native, rng):
    matrix, coef = (
        rng.normal(size=(900, 70)) * (rng.random((900, 70)) < 0.3),
        rng.random((70, 5), "f"),
    )
    native.sparse_times(arrays(matrix), coef, out := np.empty((900, 5), "f"), 2)
    assert_allclose(out, matrix @ coef, atol=1e-5)
    assert_array_equal(dense(native.transposed_rows(arrays(matrix), 70), 900), matrix.T.astype("f"))
    with pytest.raises(ValueError, match="out of range"):
        native.sparse_times(arrays(matrix), coef[:60], out, 2)


@pytest.mark.parametrize("n_fits", [8, 32])
def test_sparse_ridges_are_the_reference(native, rng, n_fits):
    left, right = (
        rng.normal(size=shape) * (rng.random(shape) < 0.2) for shape in ((3000, 60), (60, 40))
    )
    factors = tuple(map(arrays, (left, left.T, right, right.T)))
    weights, targets = (
        rng.integers(3, size=(3000, n_fits)).astype("f"),
        rng.random((3000, n_fits), "f"),
    )
    weights[:, 1] = 0
    alphas, coefs = np.geomspace(1, 100, n_fits, dtype="f"), np.empty((2, 40, n_fits), "f")
    for threads, coef in enumerate(coefs, 1):
        native.fit_sparse_ridges(factors, weights, targets, alphas, 200, 1e-6, coef, threads)
    assert_array_equal(*coefs)
    assert not coefs[0, :, 1].any()
    for at in (0, 2, n_fits - 1):
        options = {"alpha": alphas[at], "sample_weight": weights[:, at], "fit_intercept": False}
        expected = reference.readout(left @ right, targets[:, at, None], **options)[0]
        assert_allclose(coefs[0, :, at], expected[:, 0], atol=2e-5)
