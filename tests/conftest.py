import os
import secrets

import matplotlib
import pytest

matplotlib.use("Agg")

# Random experiments must pass on seeds that nobody chose. Workers inherit the variable.
os.environ.setdefault("NEUROSIM_TEST_SEED", str(secrets.randbits(31)))

# Numba reads this when it is imported.
os.environ["NUMBA_ENABLE_CUDASIM"] = "0" if os.environ.get("NEUROSIM_TEST_GPU") else "1"


def pytest_report_header():
    return f"to repeat this run: NEUROSIM_TEST_SEED={os.environ['NEUROSIM_TEST_SEED']}"


@pytest.fixture
def seed():
    return int(os.environ["NEUROSIM_TEST_SEED"])


@pytest.fixture
def net(seed):
    import neurosim as ns

    return ns.Network(seed=seed)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, and gives what it printed."""
    from neurosim.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found = main(line.split())
        captured = capsys.readouterr()
        assert found == status, captured
        return captured.err if status == 2 else captured.out

    return run
