"""At the neuron counts of Huang, Zhu and Siew (2006): the best of our layers, beside their result.

Each trial picks its layer by three-fold cross-validation on its training rows alone.

python bench/paper_widths.py [--trials 10]
"""

import argparse
from collections import Counter

import numpy as np

import elm_native as elm
from elm_native.layers import RBF, Dense, Layer
from published import STUDIES, draw

FOLDS = 3


def candidates(width: int) -> list[tuple[Layer, str]]:
    layers = [
        RBF(width, centers=centers, gain=gain)
        for centers in ("sample", "kmeans")
        for gain in (0.5, 1, 2, 4)
    ]
    layers += [
        Dense(width, weights="pairs", activation="tanh", gain=gain) for gain in (0.5, 1, 2, 4)
    ]
    layers += [Dense(width, weights="pairs"), Dense(width)]
    return [(layer, scale) for layer in layers for scale in ("auto", "standard")]


def cross_validate(X: np.ndarray, y: np.ndarray, layer: Layer, scale: str, seed: int) -> float:
    fold = np.arange(len(X)) % FOLDS
    scores = []
    for held in range(FOLDS):
        rest = fold != held
        model = elm.fit(X[rest], y[rest], hidden=layer, scale=scale, random_state=seed)
        scores.append(model.score(X[~rest], y[~rest]))
    return float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    trials = parser.parse_args().trials
    print(
        "| set | neurons | published | ours (sd) | the layer picked most often |\n"
        + "| --- " * 5
        + "|"
    )
    for study in STUDIES[:3]:
        scores, picks = [], Counter()
        for seed in range(trials):
            X, y, X_test, y_test = draw(study, seed)
            layer, scale = max(
                candidates(study.neurons), key=lambda each: cross_validate(X, y, *each, seed)
            )
            model = elm.fit(X, y, hidden=layer, scale=scale, random_state=seed)
            scores.append(100 * model.score(X_test, y_test))
            picks[f"`{layer}`, `scale={scale!r}`"] += 1
        published = study.published.split()[-1]
        print(
            f"| {study.name} | {study.neurons} | {published} | {np.mean(scores):.2f} "
            f"({np.std(scores):.2f}) | {picks.most_common(1)[0][0]} |"
        )


if __name__ == "__main__":
    main()
