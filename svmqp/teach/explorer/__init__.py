"""A window in which the SVM follows the mouse."""

from .window import Explorer, explore

__all__ = ["Explorer", "explore"]
