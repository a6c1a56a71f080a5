"""Pictures of duals and their solutions. Each function takes `ax=` and returns its axes."""

from .boundary import plot_boundary
from .conditions import plot_alpha, plot_residuals
from .feasible_set import plot_feasible_set
from .lift import plot_lift
from .solvers import plot_comparison, plot_convergence
from .spectrum import plot_spectrum
from .tuning import plot_grid, plot_path

__all__ = [
    "plot_alpha",
    "plot_boundary",
    "plot_comparison",
    "plot_convergence",
    "plot_feasible_set",
    "plot_grid",
    "plot_lift",
    "plot_path",
    "plot_residuals",
    "plot_spectrum",
]
