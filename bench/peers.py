"""The peers: other ways to fit a sigmoid ELM, and a back-propagation network."""

import contextlib
import io
import time

import numpy as np
import scipy.linalg


def sigmoid_layer(X, W, b):
    return activate(X @ W, b)


def activate(H, b):
    """In place, as a careful user would write it."""
    H += b
    np.negative(H, out=H)
    np.exp(H, out=H)
    H += 1
    return np.reciprocal(H, out=H)


def numpy_predictor(W, b, B, c, classes, block_rows):
    """The fastest NumPy that we know for a sigmoid network, as a function from X to labels.

    `sigmoid(z) = (1 + tanh(z / 2)) / 2`, so with the constants folded into the weights beforehand,
    a block needs one pass for the bias and one for the activation, in a buffer that is kept.
    """
    W, b, B, c = W / 2, b / 2, B / 2, c + B.sum(axis=0) / 2
    buffer = np.empty((block_rows, len(b)), W.dtype)

    def predict_block(X):
        H = np.dot(X, W, out=buffer if len(X) == block_rows else None)
        H += b
        scores = np.dot(np.tanh(H, out=H), B)
        scores += c
        return classes[scores.argmax(1)]

    def predict(X):
        starts = range(0, len(X), block_rows)
        return np.concatenate([predict_block(X[start : start + block_rows]) for start in starts])

    return predict_block if block_rows == 1 else predict


def numpy_pinv(X, T, W, b):
    return np.linalg.pinv(sigmoid_layer(X, W, b)) @ T


def numpy_lstsq(X, T, W, b):
    return np.linalg.lstsq(sigmoid_layer(X, W, b), T, rcond=None)[0]


def numpy_cholesky(X, T, W, b, alpha):
    H = sigmoid_layer(X, W, b)
    is_wide = len(H) < H.shape[1]
    gram = H @ H.T if is_wide else H.T @ H
    gram[np.diag_indices_from(gram)] += alpha
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    solved = scipy.linalg.cho_solve(factor, T if is_wide else H.T @ T, check_finite=False)
    return H.T @ solved if is_wide else solved


def scipy_blocked(X, T, W, b, alpha, block_rows=2048):
    """One triangle of H'H by the BLAS's rank update, in place and a block of H at a time."""
    syrk, gemm = scipy.linalg.blas.get_blas_funcs(("syrk", "gemm"), (X,))
    gram = np.zeros((len(b),) * 2, X.dtype, order="F")
    cross = np.zeros((len(b), T.shape[1]), X.dtype, order="F")
    for start in range(0, len(X), block_rows):
        rows = slice(start, start + block_rows)
        # Every product is SciPy's, since its threads and NumPy's would get in each other's way.
        H = activate(gemm(1, W.T, X[rows].T).T, b)
        syrk(1, H.T, 1, gram, overwrite_c=True)
        gemm(1, H.T, T[rows], 1, cross, overwrite_c=True)
    gram[np.diag_indices_from(gram)] += alpha
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, cross, check_finite=False)


def hpelm_fit(X, T, W, b, alpha, batch=1000):
    """In the precision of X."""
    import hpelm

    precision = "single" if X.dtype == np.float32 else "double"
    with contextlib.redirect_stdout(io.StringIO()):
        model = hpelm.ELM(X.shape[1], T.shape[1], precision=precision, norm=alpha, batch=batch)
        # hpelm's sigmoid is 1 / (1 + exp(z)).
        model.add_neurons(W.shape[1], "sigm", -W, -b)
        model.train(X, T)
    return model.nnet.get_B()


def hpelm_default(X, y, X_test, y_test, width):
    """The seconds and the accuracy of hpelm with its own sigmoid weights, in single precision."""
    import hpelm

    classes = np.unique(y)
    T = (y[:, None] == classes).astype(np.float32)
    np.random.seed(0)  # noqa: NPY002  hpelm draws from the global generator.
    with contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        model = hpelm.ELM(X.shape[1], len(classes), precision="single", norm=0.1, batch=6000)
        model.add_neurons(width, "sigm")
        model.train(X, T)
        seconds = time.perf_counter() - start
    return seconds, float(np.mean(classes[model.predict(X_test).argmax(1)] == y_test))


def mlp_history(X, y, X_test, y_test, epochs):
    """The training seconds so far and the accuracy of scikit-learn's MLP, ten times an epoch."""
    from sklearn.neural_network import MLPClassifier

    network, elapsed, history = MLPClassifier((256,), random_state=0), 0.0, []
    rng, classes = np.random.default_rng(0), np.unique(y)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(len(X)), 10):
            batch = X[rows], y[rows]
            start = time.perf_counter()
            network.partial_fit(*batch, classes=classes)
            elapsed += time.perf_counter() - start
            history.append((elapsed, network.score(X_test, y_test)))
    return history
