"""scikit-learn estimators, thin over the duals."""

from .classifiers import SVC, NuSVC
from .novelty import SVDD, OneClassSVM
from .regressors import SVR, NuSVR
from .tuning import SVCCV, SVRCV

__all__ = ["SVC", "SVCCV", "SVDD", "SVR", "SVRCV", "NuSVC", "NuSVR", "OneClassSVM"]
