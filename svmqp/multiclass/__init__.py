"""Several classes as many two-class duals on one Gram matrix."""

from .dual import MulticlassDual, classifier, one_vs_one, one_vs_rest
from .model import Certificates, MulticlassModel
from .solution import MulticlassSolution

__all__ = [
    "Certificates",
    "MulticlassDual",
    "MulticlassModel",
    "MulticlassSolution",
    "classifier",
    "one_vs_one",
    "one_vs_rest",
]
