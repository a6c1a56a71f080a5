"""Models in files: svmqp's own format of arrays and JSON, LIBSVM's, and ONNX."""

from .formats import export, load, save
from .saved import SavedModel

__all__ = ["SavedModel", "export", "load", "save"]
