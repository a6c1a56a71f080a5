import os
from pathlib import Path

import pytest
from hypothesis import settings

from svmqp.compute import jit

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public data sets; a test that asks for it skips without one."""
    folder = os.environ.get("SVMQP_DATA")
    if not folder:
        pytest.skip("SVMQP_DATA is not set")
    return Path(folder)


@pytest.fixture
def nothing_stored(monkeypatch):
    """Small problems take the route of large ones, whose Gram matrix is never stored whole."""
    monkeypatch.setattr("svmqp.gram.choose._worth_storing", lambda gram: False)


@pytest.fixture(scope="session", autouse=True)
def compiled_by_default():
    """Tests run machine code from the start, whatever their order. SVMQP_COMPILE=never runs them all uncompiled."""
    with jit.policy(os.environ.get("SVMQP_COMPILE") or "always"):
        yield


@pytest.fixture(params=["always", "never"], ids=["compiled", "uncompiled"])
def both_ways(request):
    """The test runs twice, as machine code and as plain Python."""
    with jit.policy(request.param):
        yield
