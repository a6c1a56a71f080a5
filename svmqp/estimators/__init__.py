"""scikit-learn estimators, thin over the duals, and the audit of other libraries' estimators."""

from .auditing import audit
from .classifiers import SVC, NuSVC
from .novelty import SVDD, OneClassSVM
from .regressors import SVR, NuSVR
from .tuning import SVCCV, SVRCV

__all__ = ["SVC", "SVCCV", "SVDD", "SVR", "SVRCV", "NuSVC", "NuSVR", "OneClassSVM", "audit"]
