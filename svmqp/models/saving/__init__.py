"""Models in files: arrays and JSON, with no pickle."""

from .archive import load, save
from .saved import SavedModel

__all__ = ["SavedModel", "load", "save"]
