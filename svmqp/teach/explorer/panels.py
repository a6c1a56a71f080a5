"""The explorer's three plots and its status line, redrawn from the plots' own pieces."""

import textwrap
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ...kkt.certificate import RESIDUALS
from ..notation import coordinate
from ..plots import style
from ..plots.boundary import draw_model, draw_points, points_key
from ..plots.conditions import draw_alpha, draw_residuals, frame_residuals
from ..plots.fonts import as_typed
from ..plots.views import Cloud, cloud_of, view_of
from ..source import Naming
from .experiment import Experiment

_SIDE = 100  # of the grid of decision values; finer costs time and looks the same
_PROJECTED_SIDE = 64  # after a PSD projection every point is a term of f, so each value costs more
_HELP = "Click to add (Shift: the other class), drag to move, right-click to remove."


class Panels:
    """Titles and legends are drawn once. What `show` makes is listed by `moving`, for blitting."""

    def __init__(self, figure: Figure, experiment: Experiment) -> None:
        self.experiment = experiment
        self.plane = style.axes(figure.add_axes((0.165, 0.265, 0.47, 0.655)))
        self.alpha = style.axes(figure.add_axes((0.715, 0.6, 0.27, 0.33)))
        self.residuals = style.axes(figure.add_axes((0.715, 0.12, 0.27, 0.33)))
        style.frame(self.plane, experiment.X if len(experiment.X) else np.array([[-2, -2], [2, 2]]), 0.2)
        frame_residuals(self.residuals)
        self.alpha.locator_params(nbins=4)
        key = points_key(self.plane, experiment.names, range(3))
        style.finish(self.plane, "Boundary and margins", (coordinate(0), coordinate(1)), [_HELP], key)
        if not len(experiment.X) or style.share_units(experiment.X):
            style.equalise(self.plane)
        key = {name: style.swatch(*style.look(place)) for name, place in style.STATE_LOOKS.items()}
        style.finish(self.alpha, "Complementary slackness", ("yᵢf(xᵢ)", "αᵢ"), key=key)
        key = {name.replace("_", " "): style.swatch(*style.look(place)) for place, name in enumerate(RESIDUALS)}
        key["stationarity"] = style.swatch(style.look(0)[0])
        style.finish(self.residuals, "KKT residuals, and the tolerance", ("point", ""), key=key)
        self.residuals.set_xticks([])  # their text would cost more time than the residuals themselves
        text = {"transform": figure.transFigure, "va": "center", **as_typed("".join(experiment.names))}
        self.status = self.plane.text(0.165, 0.14, "", size=9.5, **text)
        self._lasting = [self.status, self.alpha.xaxis, self.alpha.yaxis]
        self._drawn: list[Artist] = []

    @property
    def moving(self) -> list[Artist]:
        return [*self._drawn, *self._lasting]

    def show(self) -> None:
        """Replace the artists by those of the experiment as it stands."""
        for artist in self._drawn:
            artist.remove()
        experiment, solution = self.experiment, self.experiment.solution
        if solution is None:
            nothing = np.zeros(len(experiment.X), int)
            draw_points(self.plane, experiment.X, Cloud(nothing, experiment.side, nothing, nothing, [], ""))
            self.plane.plot(
                *experiment.X[experiment.culprits].T, "s", ms=11, mfc="none", mec=style.ink(self.plane), gid="culprits"
            )
            status = textwrap.fill(experiment.message, 80, max_lines=3)
        else:
            cloud = cloud_of(solution, Naming())
            view = view_of(solution, cloud, Naming())
            side = _SIDE if solution.model.kernel.psd else _PROJECTED_SIDE
            draw_model(self.plane, solution, replace(view, side=min(view.side, side)))
            draw_points(self.plane, view.points, cloud)
            draw_alpha(self.alpha, solution)
            draw_residuals(self.residuals, solution)
            kkt = solution.kkt
            verdict = "Certified to rounding" if kkt.floor_binds else "Certified" if kkt.ok else "NOT certified"
            status = f"{verdict} ({kkt.violation:.0e}), {len(solution.support)} support vectors"
            status += f", margin {solution.margin:.3g}"
        self.status.set(
            text=status, color=style.ink(self.plane) if solution is not None and solution.kkt.ok else style.RED
        )
        drawn = [artist for ax in (self.plane, self.alpha, self.residuals) for artist in (*ax.collections, *ax.lines)]
        self._drawn = sorted(drawn, key=lambda artist: artist.zorder)
