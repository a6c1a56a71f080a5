"""Imports point only to lower layers, and heavy libraries load only when they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import svmqp

PACKAGE = Path(svmqp.__file__).parent
LAYERS = [
    "support",
    "compute",
    "kernels io",
    "gram",
    "problem",
    "kkt",
    "solve",
    "models",
    "duals",
    "studies",
    "estimators teach",
    "cli",
    "__main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}


def imported(file):
    """The top-level modules of svmqp that a file imports, at any depth."""
    here = ["svmqp", *file.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = (here[: len(here) + 1 - node.level] if node.level else []) + (node.module or "").split(".")
            names = [[*filter(None, base), alias.name] for alias in node.names]
        else:
            continue
        yield from (name[1] for name in names if name[0] == "svmqp" and len(name) > 1 and name[1] != "__version__")


@pytest.mark.parametrize("file", sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}), ids=lambda f: f.stem)
def test_imports_point_to_lower_layers(file):
    own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
    assert [name for name in imported(file) if name != own and HEIGHT[name] >= HEIGHT[own]] == []


@pytest.mark.parametrize(
    "code, absent",
    [
        ("", "cvxpy numba sklearn matplotlib pandas dask"),
        ("svmqp.c_svc([[0], [1]], [0, 1]).solve('smo').model.predict([[2]])", "cvxpy sklearn matplotlib pandas dask"),
    ],
)
def test_heavy_libraries_load_on_demand(code, absent):
    script = f"import sys, svmqp\n{code}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "svmqp" in loaded and not set(absent.split()) & set(loaded)


def test_every_public_name_loads():
    assert all(callable(getattr(svmqp, name)) for name in svmqp.__all__)
