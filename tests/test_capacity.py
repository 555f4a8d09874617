"""The check of free memory sees the limits of containers and batch jobs. Mock files stand in for the kernel's."""

import types

import psutil
import pytest

import neurosim as ns
from neurosim.network import capacity

GB = 10**9


def version_2(folder, limit, used, cached=0):
    stat = f"anon {used - cached}\nactive_file {cached // 2}\ninactive_file {cached // 2}"
    return {f"{folder}memory.max": limit, f"{folder}memory.current": used, f"{folder}memory.stat": stat}


def version_1(folder, limit, used, cached=0):
    stat = f"inactive_file 0\ntotal_inactive_file {cached}"
    files = {"limit_in_bytes": limit, "usage_in_bytes": used, "stat": stat}
    return {f"memory/{folder}memory.{key}": value for key, value in files.items()}


@pytest.mark.parametrize(
    ("own", "files", "left"),
    [
        ("0::/", version_2("", 4 * GB, 1 * GB), 3),
        ("0::/", version_2("", 4 * GB, 4 * GB, cached=2 * GB), 2),
        ("0::/job/step", version_2("job/step/", "max", GB) | version_2("job/", 8 * GB, 3 * GB), 5),
        ("0::/", version_2("", 500 * GB, GB), 64),
        ("5:cpu,cpuacct:/\n4:memory:/job\n0::/", version_1("job/", 8 * GB, 3 * GB, cached=GB), 6),
        ("4:memory:/docker/abc", version_1("", 2 * GB, GB), 1),  # a container has its own group at the root
        ("4:memory:/", version_1("", 2**63 - 4096, GB), 64),
        (None, {}, 64),
    ],
)
def test_the_tightest_limit_counts(tmp_path, monkeypatch, own, files, left):
    for key, content in (files | ({"own": own} if own else {})).items():
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_text(f"{content}\n")
    monkeypatch.setattr(capacity, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(capacity, "_CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=64 * GB))
    capacity.check_room(left * GB, 0)
    with pytest.raises(ns.InputError, match=f"and {left} GB are left"):
        capacity.check_room(left * GB + 1, 0)
