"""Derivations, plots, a report and an explorer, all drawn from real solutions.

Each name loads on first use, so `explain` does not wait for matplotlib.
"""

from importlib import import_module
from typing import Any

_PLOTS = "boundary alpha residuals spectrum feasible_set convergence comparison path grid lift"
_HOMES = {"explain": "explanation", "Explanation": "explanation", "report": "reporting", "explore": "explorer"}
_HOMES |= {"Source": "source", "smo_steps": "smo", "check": "marking", "player": "playing"}
_HOMES |= {f"plot_{name}": "plots" for name in _PLOTS.split()}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
