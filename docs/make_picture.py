"""Draws docs/picture.png, the README's picture. Run it as `python docs/make_picture.py`."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import make_moons

import svmqp as sq
from svmqp.teach.plots import plot_alpha, plot_boundary

X, y = make_moons(120, noise=0.2, random_state=0)
solution = sq.c_svc(X, y, kernel=sq.RBF(gamma=1), C=10).solve()

figure = Figure(figsize=(10, 4.6), layout="compressed")
left, right = figure.subplots(1, 2, width_ratios=[3, 2])
plot_boundary(solution, left)
plot_alpha(solution, right)
figure.savefig(Path(__file__).with_name("picture.png"), dpi=110, bbox_inches="tight", pil_kwargs={"optimize": True})
