"""Kernels, the functions of their RKHS, and a check of positive semidefiniteness."""

from .base import Custom, Kernel, Normalized, OnColumns, Product, Scaled, Sum, as_kernel
from .catalog import (
    RBF,
    ChiSquared,
    Intersection,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Precomputed,
    Sigmoid,
    Tanimoto,
)
from .check import KernelCheck, check_kernel
from .rkhs import RKHSFunction
from .strings import Spectrum

__all__ = [
    "RBF",
    "ChiSquared",
    "Custom",
    "Intersection",
    "Kernel",
    "KernelCheck",
    "Laplacian",
    "Linear",
    "Matern",
    "Normalized",
    "OnColumns",
    "Polynomial",
    "Precomputed",
    "Product",
    "RKHSFunction",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "Tanimoto",
    "as_kernel",
    "check_kernel",
]
