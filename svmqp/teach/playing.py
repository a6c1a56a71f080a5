"""`player`: one offline page that steps through SMO and slides C. Every frame is computed here; the page only draws."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TypedDict

import contourpy
import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..duals import Dual
from ..duals.forms import is_built_in
from ..duals.whatif import exact_path
from ..kkt.textbook import textbook_residuals
from ..models.solution import Solution
from ..support.checks import as_number
from ..support.errors import InputError
from .document import say, when
from .explanation import Explanation
from .numerals import decimal
from .plots.views import cloud_of, view_of
from .smo import smo_steps
from .source import Naming
from .standing import CASES
from .subjects import Subject, has_features, one_dual, stopped
from .web import checked_path, deliver, render

Array = np.ndarray

_POINTS = 300  # past which the page grows large and its table unreadable
_EVERY_STEP, _LATER_STEPS = 150, 50  # SMO's first steps all get a frame, and the rest share so many
_GRID_OF_C, _BREAKPOINTS = 61, 150
_TOL = 1e-6  # at which SMO ends, since later steps change nothing that the page shows
_SIDE = 80  # of the grid of decision values
_PIXELS = 1000  # the longer side of the drawing, in its own coordinates


class Frame(TypedDict):
    """What the page shows at one place of a slider. The lists have an entry for each point."""

    caption: str
    words: str
    """HTML that explains the frame."""
    marked: list[int]
    """The points that SMO has just moved, or that change their case at this C."""
    cap: list[float | None]
    alpha: list[float]
    margin: list[float]
    """yᵢf(xᵢ)."""
    case: list[int]
    violates: list[bool]
    x: list[int]
    paths: dict[str, str]
    """SVG paths: the positive region, the boundary and the margins."""


def player(
    dual: Subject,
    path: str | PathLike[str] | None = None,
    *,
    C: tuple[float, float] | None = None,
    title: str | None = None,
    feature_names: Sequence[object] | None = None,
) -> Path | str:
    """Write the page of a C-SVC or a hard margin, and return the path. Without a path, return the HTML.

    `C` is the range of the second slider: by default, a hundredth to a hundred times the dual's own.
    """
    checked_path(path)
    dual = one_dual(dual, "The player")
    form = dual.formulation
    is_hinge = form.name in ("c_svc", "hard_margin") and is_built_in(form) and form.qp.ridge is None
    if not is_hinge or not len(form.qp.totals):
        raise InputError("The player shows an unedited c_svc or hard_margin with an intercept. For others, use report.")
    if form.training.n > _POINTS:
        raise InputError(f"The player shows up to {_POINTS} points, but this dual has {form.training.n:,}; use fewer.")
    optimum, naming = dual.solve("smo"), Naming.checked(dual.gram.X.shape, feature_names, None)
    own = form.parameters["C"] if form.parameters["C"] < np.inf else float(optimum.alpha.max())
    stage, data = _Stage(optimum, naming), form.training
    along_C = list(_path_frames(stage, dual, _range_of(C, own), own))
    values = {
        "title": title or str(dual),
        "labels": [naming.label(label) for label in optimum.model.interpret(np.array([-1, 1])).tolist()],
        "stage": stage,
        "data": {
            "y": data.targets.tolist(),
            "height": stage.pixels[:, 1].tolist(),
            "cases": CASES,
            "frames": {"smo": list(_smo_frames(stage, dual)), "C": [frame for _, frame in along_C]},
        },
        "start": int(np.abs(np.log([value / own for value, _ in along_C])).argmin()),
    }
    return deliver(render("player.html", **values), path)


def _range_of(C: tuple[float, float] | None, own: float) -> tuple[float, float]:
    if C is None:
        return own / 100, own * 100
    if np.shape(C) != (2,):
        raise InputError(f"C must be the two ends of a range, such as (0.01, 100), but got {C!r}.")
    low = as_number(C[0], "the lower end of C", above=0)
    return low, as_number(C[1], "the upper end of C", above=low)


def _smo_frames(stage: "_Stage", dual: Dual) -> Iterator[Frame]:
    steps = smo_steps(dual, tol=_TOL)
    start = say("SMO starts from $α = 0$ and $b = 0$. Then $f$ is zero everywhere, and every point misses its margin.")
    yield stage.frame(
        _at(dual, steps.start), 0.0, f"start, before {len(steps):,} steps", Explanation("The start", [start])
    )
    shown = np.arange(min(len(steps), _EVERY_STEP))
    if len(steps) > _EVERY_STEP:
        shown = np.union1d(shown, np.geomspace(_EVERY_STEP, len(steps), _LATER_STEPS).round().astype(int) - 1)
    for step in (steps[place] for place in shown.tolist()):
        caption = f"step {step.number:,} of {len(steps):,}"
        yield stage.frame(_at(dual, step.alpha), step.b, caption, step.explain(), step.pair)


def _at(dual: Dual, alpha: Array) -> Solution:
    """That α as a solution, with no step taken."""
    return stopped(dual, "smo", start=alpha, max_iter=0, tol=_TOL)


def _path_frames(stage: "_Stage", dual: Dual, ends: tuple[float, float], own: float) -> Iterator[tuple[float, Frame]]:
    """Each C with its frame: the exact path's breakpoints, an even grid between them, and the dual's own C."""
    path = exact_path(dual, C=ends)
    breakpoints = path.breakpoints[:: len(path.breakpoints) // _BREAKPOINTS + 1]
    others = np.append(np.geomspace(*ends, _GRID_OF_C), np.clip(own, *ends)).clip(*ends)
    values = np.union1d(breakpoints, others)
    for value in values[np.r_[True, np.diff(np.log(values)) > 1e-9]].tolist():
        solution, caption = path.at(value), f"C = {decimal(value, 4)}"
        events = [event for event in path.events if abs(event.C / value - 1) <= 1e-9]
        state = say(
            f"The optimum has {len(solution.free)} free and {len(solution.bounded)} bounded support vectors, "
            f"$b = {decimal(solution.intercept)}$ and the margin $1/‖w‖ = {decimal(solution.margin)}$."
        )
        changes = "".join(f" Point {event.variable} goes from {event.before} to {event.after}." for event in events)
        rule = f"The path has {len(path.breakpoints):,} breakpoints, and between two of them $α$ is linear in $C$."
        blocks = [state, say(rule + when(events, " This is one." + changes)), say("@", solution.kkt)]
        marked = [event.variable for event in events]
        yield value, stage.frame(solution, solution.intercept, caption, Explanation(caption, blocks), marked)


@dataclass(frozen=True, eq=False)
class _Stage:
    """The drawing that all frames share. Two features are its axes; otherwise f(x) runs across, so the points move."""

    optimum: Solution
    naming: Naming

    @cached_property
    def is_plane(self) -> bool:
        gram = self.optimum.dual.gram
        return has_features(gram) and gram.X.shape[1] == 2

    @cached_property
    def _layout(self) -> tuple[Array, tuple[str, str], bool]:
        """Each point's place, the axes' labels, and whether both axes have one scale."""
        data = self.optimum.formulation.training
        if not self.is_plane:
            return np.c_[self.optimum.decision_values, -np.arange(data.n)], ("f(x)", "points, in their order"), False
        cloud = replace(cloud_of(self.optimum, self.naming), rows=data.rows)  # those without weight too
        view = view_of(self.optimum, cloud, self.naming)
        return view.points, view.labels, view.shares_units

    @property
    def labels(self) -> tuple[str, str]:
        return self._layout[1]

    @cached_property
    def limits(self) -> Array:
        """The lower left corner and the upper right one."""
        points, _, equal = self._layout
        low, high = points.min(axis=0), points.max(axis=0)
        if not self.is_plane:
            low[0], high[0] = min(low[0], -2), max(high[0], 2)
        ranges = np.where(high > low, high - low, 1.0)
        room = 0.15 * (ranges.max() if equal else ranges)
        return np.array([low - room, high + room])

    @cached_property
    def size(self) -> list[int]:
        ranges = np.ptp(self.limits, axis=0)
        shape = ranges / ranges.max() if self._layout[2] else np.array([1, 0.8])
        return (_PIXELS * shape).round().astype(int).tolist()

    def _to_pixels(self, points: Array) -> Array:
        share = np.clip((points - self.limits[0]) / np.ptp(self.limits, axis=0), 0, 1)
        return (np.c_[share[:, 0], 1 - share[:, 1]] * self.size).round().astype(int)

    @property
    def pixels(self) -> Array:
        return self._to_pixels(self._layout[0])

    def ticks(self, axis: int) -> list[tuple[int, str]]:
        """The places and the texts of an axis's ticks. The points' order needs none."""
        low, high = self.limits[:, axis]
        values = [value for value in MaxNLocator(4).tick_values(low, high) if low <= value <= high]
        places = self._to_pixels(np.c_[values, values])[:, axis].tolist()
        return list(zip(places, map(decimal, values))) if self.is_plane or axis == 0 else []

    def frame(
        self, solution: Solution, b: float, caption: str, words: Explanation, marked: Sequence[int] = ()
    ) -> Frame:
        """The frame of a solution's α under the intercept b, which during SMO is the step's own."""
        qp, y, shift = solution.formulation.qp, solution.formulation.training.y, b - solution.intercept
        f = solution.decision_values + shift
        residuals = textbook_residuals(qp, solution.kkt.beta, f - y)
        u, v = np.linspace(self.limits[0], self.limits[1], _SIDE if self.is_plane else 2).T
        grid = np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)
        field = solution.model.decision_function(grid) + shift if self.is_plane else grid[:, 0]
        contours = contourpy.contour_generator(u, v, field.reshape(len(v), -1), fill_type="OuterOffset")
        outlines = [np.split(points, ends[1:-1]) for points, ends in zip(*contours.filled(0, np.inf))]
        return Frame(
            caption=caption,
            words=words.html(styled=False),
            marked=list(marked),
            cap=[cap if cap < np.inf else None for cap in _short(qp.upper - qp.lower)],
            alpha=_short(solution.alpha),
            margin=_short((y * f).round(9)),
            case=solution.kkt.state.tolist(),
            violates=(residuals.primal_feasibility + residuals.surplus > 1.01 * _TOL).tolist(),
            x=(self.pixels if self.is_plane else self._to_pixels(np.c_[f, f]))[:, 0].tolist(),
            paths={
                "region": self._svg([ring for outline in outlines for ring in outline]),
                "boundary": self._svg([*contours.lines(0)]),
                "margins": self._svg([*contours.lines(-1), *contours.lines(1)]),
            },
        )

    def _svg(self, lines: Iterable[ArrayLike]) -> str:
        return "".join("M" + " ".join(map(str, self._to_pixels(np.asarray(line)).ravel().tolist())) for line in lines)


def _short(values: Array) -> list[float]:
    return [float(f"{value:.6g}") + 0.0 for value in values.tolist()]
