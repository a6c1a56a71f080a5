"""The Gram matrix of the training points. `make_gram` chooses the operator that gives its entries."""

from .base import Gram
from .choose import make_gram
from .dense import DenseGram
from .operator import Operator, Wrapper
from .projection import Projection, project_psd

__all__ = ["DenseGram", "Gram", "Operator", "Projection", "Wrapper", "make_gram", "project_psd"]
