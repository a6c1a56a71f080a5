"""pyproject.toml declares what the package imports, and nothing else."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
FOR_DEVELOPERS = {"test", "lint", "bench"}
DISTRIBUTIONS = {
    "IPython": "ipython",
    "dateutil": "python-dateutil",
    "distributed": "dask",
    "mpl_toolkits": "matplotlib",
    "sklearn": "scikit-learn",
}
USED_BY_OTHERS = {"osqp", "piqp", "notebook"}  # cvxpy imports the solvers, and the user starts Jupyter


def names(requirements):
    return {re.match(r"[\w-]+", each).group() for each in requirements}


def imported():
    modules = set()
    for file in (ROOT / "svmqp").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"svmqp"}
    return {DISTRIBUTIONS.get(package, package) for package in packages}


def test_what_is_imported_is_what_is_declared():
    extras = [listed for extra, listed in PROJECT["optional-dependencies"].items() if extra not in FOR_DEVELOPERS]
    assert imported() | USED_BY_OTHERS == names(PROJECT["dependencies"]).union(*map(names, extras))


def test_every_dependency_has_a_floor():
    assert [each for each in PROJECT["dependencies"] if ">=" not in each] == []
