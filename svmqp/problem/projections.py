"""The nearest point in a cone, and its derivative, for many cones of one kind and width at once.

Each function takes one point in each row of `v`. Its answer is exact to the rounding of that row's largest entry.
Where the projection has a kink, the derivative is that of one side.
"""

from collections.abc import Callable
from math import isqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit

Array = np.ndarray

_TINY = 1e-300
_HALVINGS = 60
"""Enough to narrow each bracket below to the spacing of float64."""


class Projection(NamedTuple):
    """For cone i, the nearest point is `point[i]` and the Jacobian is diag(diagonal[i]) + left[i] @ right[i].T."""

    point: Array
    diagonal: Array
    left: Array
    right: Array


def second_order(v: Array) -> Projection:
    """The cone ‖x‖ ≤ t of the points (t, x)."""
    v, scale = _normalised(v)
    t, norm = v[:, :1], np.linalg.norm(v[:, 1:], axis=1, keepdims=True)
    direction = v[:, 1:] / np.maximum(norm, _TINY)
    ray, normal = (np.hstack([np.full_like(t, sign), direction]) / np.sqrt(2) for sign in (1, -1))
    across = (1 + np.clip(t, -norm, norm) / np.maximum(norm, _TINY)) / 2  # the share of a sideways move that is kept
    surface = Projection(
        (t + norm) / np.sqrt(2) * ray,
        across * np.ones_like(v),
        np.stack([(1 - across) * ray, -across * normal], axis=2),
        np.stack([ray, normal], axis=2),
    )
    return _by_region(v, scale, surface, inside=(norm <= t)[:, 0], polar=(norm <= -t)[:, 0])


def exponential(v: Array) -> Projection:
    """The closure of the cone y exp(x / y) ≤ z, y > 0, of the points (x, y, z).

    Its surface is made of the rays (ρ, 1, exp ρ), whose outward normals are (1, 1 − ρ, −exp(−ρ)). The nearest
    point lies on the ray for which v is a positive combination of the two.
    """
    v, scale = _normalised(v)
    x, y, z = v.T
    with np.errstate(all="ignore"):
        inside = (y > 0) & (y * np.exp(x / y) <= z)
        polar = (x > 0) & (x * np.exp(y / x - 1) <= -z)
        # Between these two, the combination that matches x and y has positive weights.
        low, high = np.where(x > 0, 1 - y / x, -np.inf), np.where(y > 0, x / y, np.inf)

    def overshoots_z(rho: Array) -> Array:
        decay = np.exp(-np.abs(rho))  # every term is multiplied by this, so that none overflows
        on_ray, on_normal = (rho - 1) * x + y, x - rho * y
        combined = np.where(rho > 0, on_ray - on_normal * decay * decay, on_ray * decay * decay - on_normal)
        return combined > z * decay * (rho * (rho - 1) + 1)

    rho = _crossing(overshoots_z, np.clip(low, -1e18, 1e18), np.clip(high, -1e18, 1e18))
    falling, rising = np.exp(-np.maximum(rho, 0)), np.exp(np.minimum(rho, 0))
    ray, ray_length = _unit(np.column_stack([rho * falling, falling, rising]))
    normal, normal_length = _unit(np.column_stack([rising, (1 - rho) * rising, -falling]))
    along, outward = (np.maximum(np.einsum("ij,ij->i", v, axis), _TINY) for axis in (ray, normal))
    # A sideways move of v turns the ray and the normal together. The ray's share of it follows from their curvatures.
    across = expit(np.log(along / outward) - rho + 3 * np.log(normal_length / ray_length))
    sideways = np.cross(ray, normal)
    point, diagonal = along[:, None] * ray, np.zeros_like(v)
    left, right = np.stack([ray, across[:, None] * sideways], axis=2), np.stack([ray, sideways], axis=2)
    face = (x <= 0) & (y <= 0)  # these are nearest to the flat face x ≤ 0, y = 0, z ≥ 0
    diagonal[face] = np.column_stack([x < 0, np.zeros(len(v)), z > 0])[face]
    point[face], left[face] = (diagonal * v)[face], 0.0
    return _by_region(v, scale, Projection(point, diagonal, left, right), inside, polar)


def power(v: Array, exponents: Array) -> Projection:
    """The cone Π xᵢ^aᵢ ≥ |z|, x ≥ 0, of the points (x, z). Each row of `exponents` holds one cone's a, of sum 1.

    The projection splits |z| into a part that it keeps and a part that it drops, and raises each xᵢ until
    xᵢ · riseᵢ = aᵢ · kept · dropped. The split is the one that lands on the surface.
    """
    v, scale = _normalised(v)
    a, given, height, sign = exponents, v[:, :-1], np.abs(v[:, -1:]), np.where(v[:, -1:] < 0, -1.0, 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        inside = (a * np.log(given)).sum(axis=1) >= np.log(height[:, 0])
        polar = (a * np.log(-given / a)).sum(axis=1) >= np.log(height[:, 0])

    def split(log_odds: Array) -> tuple[Array, Array, Array, Array]:
        kept, dropped = height * expit(log_odds[:, None]), height * expit(-log_odds[:, None])
        product = np.maximum(a * kept * dropped, _TINY)
        larger = (np.sqrt(given * given + 4 * product) + np.abs(given)) / 2
        smaller = product / larger  # the quadratic's other root, without cancellation
        return kept, dropped, np.where(given > 0, larger, smaller), np.where(given > 0, smaller, larger)

    def keeps_too_much(log_odds: Array) -> Array:
        kept, _, x, _ = split(log_odds)
        return np.log(np.maximum(kept[:, 0], _TINY)) > (a * np.log(x)).sum(axis=1)

    reach = np.full(len(v), 200.0)
    kept, dropped, x, rise = split(_crossing(keeps_too_much, -reach, reach))
    # The derivative follows from differentiating the equations above and the surface's.
    follows = x / (x + rise)
    raised = (a * rise / (x + rise)).sum(axis=1, keepdims=True)
    weight = np.maximum(dropped * (a * follows).sum(axis=1, keepdims=True) + kept * raised, _TINY)
    root, zero = np.sqrt(kept * dropped), np.zeros_like(kept)
    pull, z_axis = np.hstack([a * root / (x + rise), zero]), np.hstack([np.zeros_like(x), sign])
    left = np.stack([(dropped - kept) * pull + root * z_axis, root * pull + kept * raised * z_axis], axis=2)
    surface = Projection(
        np.hstack([x, sign * kept]),
        np.hstack([follows, zero]),
        left / weight[:, :, None],
        np.stack([pull, z_axis], axis=2),
    )
    return _by_region(v, scale, surface, inside, polar)


def semidefinite(v: Array, derivative: bool = True) -> Projection:
    """The cone of PSD matrices, each written as its `triangle`.

    The derivative has width² entries, so it is left at zero unless it is asked for.
    """
    place, weight = triangle(v.shape[1])
    column, row = np.tril_indices(len(place))
    values, vectors = np.linalg.eigh(v[:, place] * weight)
    positive = np.maximum(values, 0)
    point = ((vectors * positive[:, None]) @ vectors.mT / weight)[:, row, column]
    if not derivative:
        return Projection(point, np.zeros_like(v), np.zeros((*v.shape, 0)), np.zeros((*v.shape, 0)))
    # In the basis of the eigenvectors' symmetric products, the derivative is diagonal: the slopes of max(λ, 0).
    slopes = (positive[:, row] + positive[:, column]) / np.maximum(abs(values[:, row]) + abs(values[:, column]), _TINY)
    by_row, by_column = vectors[:, row], vectors[:, column]
    basis = by_row[:, :, row] * by_column[:, :, column] + by_row[:, :, column] * by_column[:, :, row]
    basis /= 2 * np.outer(weight[row, column], weight[row, column])
    return Projection(point, np.zeros_like(v), basis * slopes[:, None], basis)


def triangle(width: int) -> tuple[Array, Array]:
    """How `width` numbers make a symmetric matrix: entry (i, j) is number `place[i, j]` times `weight[i, j]`.

    The numbers are the upper triangle, column by column, with √2 on those off the diagonal, as in Clarabel.
    """
    order = (isqrt(8 * width + 1) - 1) // 2
    i, j = np.indices((order, order))
    row, column = np.minimum(i, j), np.maximum(i, j)
    return column * (column + 1) // 2 + row, np.where(i == j, 1.0, np.sqrt(0.5))


def _crossing(is_past: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Where each entry of `is_past` turns true, by bisection of the arcsinh, which spans any range quickly."""
    low, high = np.arcsinh(low), np.arcsinh(high)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        past = is_past(np.sinh(middle))
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return np.sinh((low + high) / 2)


def _normalised(v: Array) -> tuple[Array, Array]:
    """The rows divided by powers of two, which is exact, so that their largest entries are near 1; and those powers."""
    scale = np.ldexp(0.5, np.frexp(np.abs(v).max(axis=1, keepdims=True))[1])
    return v / scale, scale


def _unit(rows: Array) -> tuple[Array, Array]:
    length = np.linalg.norm(rows, axis=1)
    return rows / length[:, None], length


def _by_region(v: Array, scale: Array, surface: Projection, inside: Array, polar: Array) -> Projection:
    """A point inside the cone stays, one in the polar cone goes to zero, and the rest go to the surface."""
    point, diagonal, left, right = surface
    point[inside], diagonal[inside] = v[inside], 1.0
    point[polar], diagonal[polar] = 0.0, 0.0
    left[inside | polar] = 0.0
    return Projection(scale * point, diagonal, left, right)
