"""The Gram matrix of the training points: lazy, factored, or dense and projected."""

from .base import Gram
from .choose import make_gram
from .dense import DenseGram, Projection, project_psd
from .factor import FactorGram
from .lazy import LazyGram
from .operator import Operator

__all__ = ["DenseGram", "FactorGram", "Gram", "LazyGram", "Operator", "Projection", "make_gram", "project_psd"]
