"""Sweeps on a real Dask scheduler and worker processes, all on loopback."""

import importlib
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

import neurosim as ns
from neurosim.units import Hz, ms

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Even without a dashboard, Dask serves HTTP, by default on every interface.
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, **options) as cluster, distributed.Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1"]
        command += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen([*command, f"--local-directory={tmp_path}"], cwd="/") for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield cluster.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_table(cluster, tmp_path):
    address, workers = cluster
    victims = [worker.pid for worker in workers]

    def point(rate, seed):
        if seed == 5 and os.getppid() in victims and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        if seed == 8 and rate > 20 * Hz:
            os._exit(1)
        net = ns.Network(seed=seed)
        spikes = net.record_spikes(net.poisson(50, rate=rate))
        net.run(100 * ms)
        return {"last": spikes.t[-1], "count": len(spikes.t)}

    def grid(**options):
        return ns.sweep(point, rate=[30] * Hz, seeds=12, **options)

    remote = grid(cluster=address, out="remote")
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}
    assert remote.table.error[remote.table.error != ""].to_dict() == {8: "its process exited with status 1"}
    pd.testing.assert_frame_equal(remote.table, grid(workers=1, out="local").table, check_exact=True)
    assert grid(workers=1, out="remote").reused == 11

    # The survivor is left clean, and does not hold on to the user's old code.
    (survivor,) = (psutil.Process(worker.pid) for worker in workers if worker.poll() is None)
    assert survivor.children() == []
    for gain in (2, 3):
        (tmp_path / "lab.py").write_text(f"GAIN = {gain}")
        result = ns.sweep(lambda: importlib.import_module("lab").GAIN, cluster=address, out="lab")
        assert result.table.result.tolist() == [gain]


def test_a_malformed_address_is_refused(tmp_path):
    with pytest.raises(ns.InputError, match="cannot connect to a Dask scheduler at 'tpc:"):
        ns.sweep(lambda: 1, cluster="tpc://127.0.0.1", out=tmp_path)
