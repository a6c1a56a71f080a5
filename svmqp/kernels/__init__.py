"""Kernels, the functions of their RKHS, and a check of positive semidefiniteness."""

from .base import Custom, Kernel, Product, Scaled, Sum, as_kernel
from .catalog import RBF, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from .check import KernelCheck, check_kernel
from .rkhs import RKHSFunction

__all__ = [
    "RBF",
    "Custom",
    "Kernel",
    "KernelCheck",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Product",
    "RKHSFunction",
    "Scaled",
    "Sigmoid",
    "Sum",
    "as_kernel",
    "check_kernel",
]
