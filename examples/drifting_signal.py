"""Follows a signal whose law drifts and then jumps, predicting each row before learning it.

python examples/drifting_signal.py [PLOT.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import elm_native as elm

STEPS, NOISE, WINDOW = 12_000, 0.05, 200

rng = np.random.default_rng(0)
X, steps = rng.uniform(-2, 2, (STEPS, 2)), np.arange(STEPS)
phase = np.interp(steps, [3000, 7000], [0, np.pi]) + 2 * (steps > 9000)
y = np.sin(X[:, 0] + phase) + 0.3 * X[:, 1] ** 2 + NOISE * rng.normal(size=STEPS)

figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
for forgetting in (1.0, 0.999, 0.99):
    trainer = elm.Trainer(hidden=100, alpha=1e-2, forgetting=forgetting, random_state=0)
    trainer.update(X[:1000], y[:1000])
    squares = []
    for x, target in zip(X[1000:, None], y[1000:, None], strict=True):
        squares.append((trainer.predict(x) - target).item() ** 2)
        trainer.update(x, target)
    recent = np.sqrt(np.convolve(squares, np.ones(WINDOW) / WINDOW, "valid"))
    axes.semilogy(steps[-len(recent) :], recent, label=f"forgetting={forgetting}")
    print(f"forgetting={forgetting}: RMSE {np.sqrt(np.mean(squares)):.3f}")

axes.axhline(NOISE, color="grey", linestyle=":", label="noise")
axes.axvspan(3000, 7000, color="grey", alpha=0.12, label="the law drifts")
axes.axvline(9000, color="grey", label="the law jumps")
axes.set(xlabel="row", ylabel=f"RMSE of the last {WINDOW} predictions")
axes.legend(loc="upper left", fontsize="small")
figure.savefig(sys.argv[1], dpi=100) if sys.argv[1:] else plt.show()
