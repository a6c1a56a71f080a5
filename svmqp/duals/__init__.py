"""The SVM duals: constructors, edits and constraints."""

from .constructors import c_svc, epsilon_svr, hard_margin, nu_svc, nu_svr, one_class, quantile_svr, svdd
from .dual import Dual

__all__ = ["Dual", "c_svc", "epsilon_svr", "hard_margin", "nu_svc", "nu_svr", "one_class", "quantile_svr", "svdd"]
