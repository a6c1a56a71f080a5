"""The explorer's window: its controls, the mouse, and drawing only what has changed."""

import gc
import math
import sys

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import FigureManagerBase, MouseButton, MouseEvent
from matplotlib.figure import Figure
from matplotlib.widgets import Button, RadioButtons, Slider
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from ...kernels import Kernel
from ...solve import Backend
from ...support.errors import InputError
from ..plots import style
from ..plots.fonts import as_typed
from .experiment import Experiment
from .panels import Panels

SIZE = (12.0, 7.2)
"""The window, in inches."""

_NOTEBOOK_DPI = 75  # at which the window fits a notebook's column
_GRIP = 7  # points, within which a click takes hold of a marker
_HARD = 0.4  # decades at the top of the C slider that mean a hard margin


def explore(
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    kernel: Kernel | str | None = None,
    C: float = 1.0,
    solver: Backend | str = "smo",
) -> "Explorer":
    """Open a window on two classes in two features (by default, two moons), and return when it closes.

    In a notebook the window appears under the cell, and the call returns at once.
    `kernel` is a name or a kernel, and `C=math.inf` starts from a hard margin.
    """
    experiment = Experiment(X, y, kernel, C, solver)
    return _in_notebook(experiment) if _is_notebook() else _on_desktop(experiment)


def _is_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def _in_notebook(experiment: Experiment) -> "Explorer":
    """A widget of its own, so that the notebook's other plots keep their backend."""
    try:
        from ipympl.backend_nbagg import Canvas, FigureManager
        from IPython.display import display
    except ImportError as error:
        raise InputError(
            "In a notebook the explorer needs ipympl. Install svmqp's `notebook` extra, or run `pip install ipympl`, "
            "and restart Jupyter."
        ) from error
    figure = Figure(figsize=SIZE, dpi=_NOTEBOOK_DPI)
    figure.set_layout_engine("none")
    canvas = Canvas(figure)
    FigureManager(canvas, 0)
    canvas.header_visible = canvas.toolbar_visible = False  # the toolbar would cover the controls
    explorer = Explorer(figure, experiment)
    display(canvas)
    return explorer


def _on_desktop(experiment: Experiment) -> "Explorer":
    from matplotlib import pyplot  # only here, so that importing this module starts no backend

    no_display = InputError(
        "The explorer needs a window, but there is no display, or matplotlib has no interactive backend. Run it on "
        "a desktop with Tk or Qt installed and MPLBACKEND unset, over `ssh -X`, or in a Jupyter notebook. "
        "Without a display, `svmqp solve DATA --report r.html` saves the same plots."
    )
    try:
        figure = pyplot.figure(figsize=SIZE, layout="none")
    except ImportError as error:  # a backend was named, and cannot start
        raise no_display from error
    manager = figure.canvas.manager
    if manager is None or type(manager).show is FigureManagerBase.show:  # every backend with a window has its own
        pyplot.close(figure)
        raise no_display
    manager.set_window_title("svmqp explore")
    explorer = Explorer(figure, experiment)
    gc.freeze()  # or every so often a drag would stall while the collector walks all the loaded libraries
    try:
        pyplot.show()
    finally:
        gc.unfreeze()
    return explorer


class Explorer:
    """Runs an `Experiment` on any figure. `experiment.solution` is the solution on show."""

    def __init__(self, figure: Figure, experiment: Experiment) -> None:
        self.figure, self.experiment, self.panels = figure, experiment, Panels(figure, experiment)
        self._held: int | None = None
        self._background: object = None
        self._limits: tuple[float, ...] | None = None
        self._threads = ThreadpoolController()
        self.adding = self._radio("Add points of", experiment.names, None, 0.93)
        self.kernel = self._radio("Kernel", list(experiment.kernels), experiment.kernel_name, 0.81)
        self.solver = self._radio("Solver", list(experiment.solvers), experiment.solver_name, 0.54)
        finite = math.log10(experiment.C) if math.inf > experiment.C else 0.0
        self._softest, gamma = max(4.0, finite), math.log10(experiment.gamma)
        self.C = self._slider("C", 0.06, min(-2.0, finite), self._softest + _HARD, math.log10(experiment.C))
        self.gamma = self._slider("γ", 0.015, gamma - 2.5, gamma + 2.5, gamma)
        corner = figure.add_axes((0.015, 0.03, 0.085, 0.05))
        shade = "0.25" if style.is_dark(corner) else "0.92"
        self.clear = Button(corner, "Clear", color=shade, hovercolor=shade, useblit=False)
        self.adding.on_clicked(lambda _: self._paint())
        self.kernel.on_clicked(lambda name: self._set(kernel_name=name))
        self.solver.on_clicked(lambda name: self._set(solver_name=name))
        self.C.on_changed(lambda power: self._set(C=10**power if power <= self._softest else math.inf))
        self.gamma.on_changed(lambda power: self._set(gamma=10**power))
        self.clear.on_clicked(lambda _: self._remove(slice(None)))
        figure.stale_callback = None  # in interactive mode pyplot would redraw everything after each change
        # matplotlib holds methods weakly, but the lambda strongly: it keeps the window alive with no variable.
        figure.canvas.mpl_connect("draw_event", lambda _: self._on_draw())
        figure.canvas.mpl_connect("button_press_event", self._on_press)
        figure.canvas.mpl_connect("motion_notify_event", self._on_motion)
        figure.canvas.mpl_connect("button_release_event", self._on_release)
        self.update()

    def _radio(self, title: str, labels: list[str], active: str | None, top: float) -> RadioButtons:
        height = min(0.036, 0.36 / len(labels)) * len(labels)
        ax = self.figure.add_axes((0.01, top - height, 0.095, height), frame_on=False)
        ax.set_title(title, loc="left", size=9.5, pad=2)
        radio = RadioButtons(
            ax, labels, labels.index(active) if active else 0, useblit=False, activecolor=style.ink(ax)
        )
        for label in radio.labels:
            label.set(size=9.5, clip_on=True, **as_typed(label.get_text()))
        radio.drawon = False
        return radio

    def _slider(self, name: str, bottom: float, low: float, high: float, at: float) -> Slider:
        """A slider of the value's logarithm."""
        ax = self.figure.add_axes((0.165, bottom, 0.37, 0.035))
        slider = Slider(ax, name, low, high, valinit=min(at, high), initcolor="none", color=style.BLUE)
        slider.drawon = False
        return slider

    def _set(self, **settings: object) -> None:
        vars(self.experiment).update(settings)
        self.update()

    def _remove(self, rows: int | slice) -> None:
        self._held = None
        self.experiment.remove(rows)
        self.update()

    def update(self) -> None:
        """Solve the experiment as it stands, and show it."""
        experiment = self.experiment
        with self._threads.limit(limits=1, user_api="blas"):  # at this size more threads only wait on each other
            experiment.solve()
            self._show()
        self.C.valtext.set_text(f"{experiment.C:.4g}" if math.inf > experiment.C else "∞, hard margin")
        self.gamma.valtext.set_text(f"{experiment.gamma:.3g}" if experiment.uses_gamma else "not used")
        self._paint()

    def _show(self) -> None:
        self.panels.show()
        self._limits = self.panels.plane.viewLim.bounds
        for artist in self._moving():
            artist.set_animated(self.figure.canvas.supports_blit)

    def _moving(self) -> list[Artist]:
        dots = [each for radio in (self.adding, self.kernel, self.solver) for each in radio.ax.collections]
        bars = [each for slider in (self.C, self.gamma) for each in (slider.poly, *slider.ax.lines, slider.valtext)]
        return [*self.panels.moving, *dots, *bars]

    def _paint(self) -> None:
        """Draw what moves over a copy of what does not, which is several times quicker than a full draw."""
        canvas = self.figure.canvas
        if self._background is None:
            canvas.draw_idle()
            return
        canvas.restore_region(self._background)  # type: ignore[attr-defined]
        self._draw_moving()
        canvas.blit(self.figure.bbox)

    def _draw_moving(self) -> None:
        for artist in self._moving():
            self.figure.draw_artist(artist)

    def _on_draw(self) -> None:
        canvas = self.figure.canvas
        if canvas.supports_blit and not canvas.is_saving():
            self._background = canvas.copy_from_bbox(self.figure.bbox)  # type: ignore[attr-defined]
            if self._limits != self.panels.plane.viewLim.bounds:  # the toolbar has zoomed or panned
                self._show()
            self._draw_moving()

    def _on_press(self, event: MouseEvent) -> None:
        plane, experiment = self.panels.plane, self.experiment
        if event.inaxes is not plane or self.figure.canvas.widgetlock.locked():
            return
        distances = np.hypot(*(plane.transData.transform(experiment.X) - (event.x, event.y)).T)
        row = int(distances.argmin()) if distances.min(initial=np.inf) <= _GRIP * self.figure.dpi / 72 else None
        if event.button == MouseButton.RIGHT and row is not None:
            self._remove(row)
        elif event.button == MouseButton.LEFT:
            self._held = len(experiment.X) if row is None else row
            if row is None:
                point = np.array([event.xdata, event.ydata])
                experiment.add(point, self.adding.index_selected ^ ("shift" in event.modifiers))
                self.update()

    def _on_motion(self, event: MouseEvent) -> None:
        if self._held is not None and event.inaxes is self.panels.plane:
            self.experiment.X[self._held] = event.xdata, event.ydata
            self.update()

    def _on_release(self, event: MouseEvent) -> None:
        self._held = None
