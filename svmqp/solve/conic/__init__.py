"""Solves the KKT conditions of a standard form with cones, to rounding level."""

from .polishing import polish

__all__ = ["polish"]
