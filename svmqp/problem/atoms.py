"""The atoms whose classes have different names in different releases of cvxpy, found from an example of each."""

import cvxpy as cp


def _class_of(example: cp.Expression) -> type[cp.Expression]:
    """The most general class in the example's module, since an atom may have an exact and an approximate variant."""
    return [each for each in type(example).__mro__ if each.__module__ == type(example).__module__][-1]


Huber = _class_of(cp.huber(0))
Power = _class_of(cp.power(0, 2))
