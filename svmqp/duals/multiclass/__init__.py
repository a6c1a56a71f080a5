"""Several classes as many two-class duals on one Gram matrix."""

from .dual import MulticlassDual, classifier, one_vs_one, one_vs_rest
from .solution import MulticlassSolution

__all__ = ["MulticlassDual", "MulticlassSolution", "classifier", "one_vs_one", "one_vs_rest"]
