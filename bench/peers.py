"""Other ways to fit a sigmoid ELM. Each returns the output weights."""

import contextlib
import io

import numpy as np
import scipy.linalg


def sigmoid_layer(X, W, b):
    """In place, as a careful user would write it."""
    H = X @ W
    H += b
    np.negative(H, out=H)
    np.exp(H, out=H)
    H += 1
    return np.reciprocal(H, out=H)


def numpy_pinv(X, T, W, b):
    return np.linalg.pinv(sigmoid_layer(X, W, b)) @ T


def numpy_lstsq(X, T, W, b):
    return np.linalg.lstsq(sigmoid_layer(X, W, b), T, rcond=None)[0]


def numpy_cholesky(X, T, W, b, alpha):
    H = sigmoid_layer(X, W, b)
    gram = H.T @ H
    gram[np.diag_indices_from(gram)] += alpha
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, H.T @ T, check_finite=False)


def hpelm_single(X, T, W, b, alpha, batch=1000):
    import hpelm

    with contextlib.redirect_stdout(io.StringIO()):
        model = hpelm.ELM(X.shape[1], T.shape[1], precision="single", norm=alpha, batch=batch)
        # hpelm's sigmoid is 1 / (1 + exp(z)).
        model.add_neurons(W.shape[1], "sigm", -W, -b)
        model.train(X, T)
    return model.nnet.get_B()
