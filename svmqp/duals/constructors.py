"""The constructors that users call. X is dense or sparse, and `kernel` defaults to `Linear()`.

A weight multiplies a point's cap on α, so it equals repeating the row, and zero equals leaving it out.
The exception is a kernel that needs the PSD projection, which counts each row of positive weight once.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from ..kernels import Kernel
from ..problem.formulation import Training
from ..support.items import is_pandas
from . import forms
from .dual import Dual
from .training import labelled, unlabelled, with_targets

ClassWeight = Mapping[object, float] | str | None


def _indexed(data: Training, X: ArrayLike) -> Training:
    return replace(data, index=X.index) if is_pandas(X) else data  # type: ignore[union-attr]


def c_svc(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    C: float = 1.0,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    loss: str = "hinge",
    intercept: bool = True,
) -> Dual:
    """min ½ ΣΣ αᵢαⱼyᵢyⱼk(xᵢ,xⱼ) − Σαᵢ with Σαᵢyᵢ = 0 and 0 ≤ α ≤ C. The larger label is +1.

    `loss="squared_hinge"` charges C Σξ², and `intercept=False` fixes b at 0.
    """
    return Dual(
        forms.c_svc(_indexed(labelled(X, y, kernel, sample_weight, class_weight, intercept), X), C, loss, intercept)
    )


def hard_margin(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    intercept: bool = True,
) -> Dual:
    """The C-SVC dual with no cap on α. Solving it raises `NotSeparableError` if the classes overlap."""
    return c_svc(X, y, kernel, math.inf, sample_weight=sample_weight, class_weight=class_weight, intercept=intercept)


def nu_svc(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    nu: float = 0.5,
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
) -> Dual:
    """min ½ ΣΣ αᵢαⱼyᵢyⱼk(xᵢ,xⱼ) with 0 ≤ α ≤ 1 and Σα = νn/2 in each class. f is scaled to a margin of 1."""
    return Dual(forms.nu_svc(_indexed(labelled(X, y, kernel, sample_weight, class_weight), X), nu))


def epsilon_svr(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    C: float = 1.0,
    epsilon: float = 0.1,
    *,
    sample_weight: ArrayLike | None = None,
    intercept: bool = True,
) -> Dual:
    """With c = α − α*: min ½ cᵀKc + ε Σ(α + α*) − yᵀc with Σc = 0 and 0 ≤ α, α* ≤ C."""
    return Dual(
        forms.epsilon_svr(_indexed(with_targets(X, y, kernel, sample_weight, intercept), X), C, epsilon, intercept)
    )


def quantile_svr(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    C: float = 1.0,
    quantile: float = 0.5,
    epsilon: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
    intercept: bool = True,
) -> Dual:
    """ε-SVR with the pinball loss: α ≤ C·quantile and α* ≤ C(1 − quantile)."""
    return Dual(
        forms.quantile_svr(
            _indexed(with_targets(X, y, kernel, sample_weight, intercept), X), C, quantile, epsilon, intercept
        )
    )


def nu_svr(
    X: ArrayLike,
    y: ArrayLike,
    kernel: Kernel | None = None,
    C: float = 1.0,
    nu: float = 0.5,
    *,
    sample_weight: ArrayLike | None = None,
) -> Dual:
    """With c = α − α*: min ½ cᵀKc − yᵀc with Σα = Σα* = Cνn/2 and 0 ≤ α, α* ≤ C. It finds ε itself."""
    return Dual(forms.nu_svr(_indexed(with_targets(X, y, kernel, sample_weight), X), C, nu))


def one_class(
    X: ArrayLike, kernel: Kernel | None = None, nu: float = 0.5, *, sample_weight: ArrayLike | None = None
) -> Dual:
    """min ½ αᵀKα with Σα = νn and 0 ≤ α ≤ 1. At most a share ν of the points has f < 0."""
    return Dual(forms.one_class(_indexed(unlabelled(X, kernel, sample_weight, centre=False), X), nu))


def svdd(X: ArrayLike, kernel: Kernel | None = None, C: float = 1.0, *, sample_weight: ArrayLike | None = None) -> Dual:
    """The smallest ball: min ½ αᵀKα − ½ Σαᵢk(xᵢ,xᵢ) with Σα = 1 and 0 ≤ α ≤ C. f = (R² − distance²) / 2."""
    return Dual(forms.svdd(_indexed(unlabelled(X, kernel, sample_weight), X), C))
