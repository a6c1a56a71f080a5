import subprocess
import sys

import pytest

import svmqp as sq
from svmqp.support import memory

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")


def test_a_refusal_gives_both_figures_and_the_remedy(monkeypatch):
    monkeypatch.setattr(memory, "memory_at_hand", lambda: 800_000_000)
    memory.require_memory(7e8, "The job", "Use fewer rows.")
    with pytest.raises(sq.InputError, match=r"The job needs about 2\.5 GB of memory, and 800 MB is at hand\. Use few"):
        memory.require_memory(2.5e9, "The job", "Use fewer rows.")
    assert [memory.affordable(size) for size in (1e8, 1e9)] == [1e8, 4e8]


def test_small_requests_measure_nothing(monkeypatch):
    monkeypatch.setattr(memory, "memory_at_hand", lambda: pytest.fail("it was measured"))
    memory.require_memory(1e6, "The job", "")
    assert memory.affordable(1e6) == 1e6


VERSION_1 = {
    "membership": "5:cpu,cpuacct:/\n4:memory:/hidden/from/the/container\n0::/\n",
    "memory/memory.limit_in_bytes": "9000\n",
    "memory/memory.usage_in_bytes": "5000\n",
    "memory/memory.stat": "total_rss 4700\ntotal_active_file 100\ntotal_inactive_file 200\n",
}
VERSION_2 = {
    "membership": "0::/job/step\n",
    "job/step/memory.max": "max\n",
    "job/memory.max": "9000\n",
    "job/memory.current": "5000\n",
    "job/memory.stat": "anon 4700\nactive_file 100\ninactive_file 200\n",
}


@linux_only
@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_limit_of_a_container_counts(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.memory_at_hand() == 4300


@linux_only
def test_a_limit_on_the_address_space_counts():
    script = """
import resource, psutil
from svmqp.support.memory import memory_at_hand
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8,) * 2)
print(memory_at_hand())
"""
    assert 9e7 < int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout) <= 1e8
