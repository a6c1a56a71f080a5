"""Kernel SVM duals that you can read, edit and prove.

Each name loads on first use, so importing the package loads no heavy library.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "support.errors": "SvmqpError InputError InfeasibleError NotSeparableError PrecisionError NotCertifiedWarning",
    "kernels": "Kernel Linear Polynomial RBF Laplacian Sigmoid Precomputed Custom RKHSFunction check_kernel"
    " Tanimoto ChiSquared Intersection Matern Spectrum",
    "gram": "project_psd",
    "problem.qp": "QP",
    "kkt": "Certificate",
    "solve": "Backend Proposal Progress",
    "models.model": "Model",
    "models.multiclass": "MulticlassModel",
    "models.solution": "Solution",
    "duals": "Dual c_svc hard_margin nu_svc epsilon_svr nu_svr quantile_svr one_class svdd",
    "problem.function": "Function",
    "duals.primal": "Primal",
    "duals.crammer_singer": "crammer_singer",
    "duals.multiclass": "one_vs_one one_vs_rest",
    "duals.whatif": "exact_path",
    "duals.whatif.slopes": "BreakpointWarning",
    "studies.paths": "path",
    "studies.comparison": "compare",
    "studies.tracing": "trace",
    "models.saving": "save load export",
    "estimators": "SVC NuSVC SVR NuSVR OneClassSVM SVDD SVCCV SVRCV",
    "studies.audit": "audit",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'svmqp' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
