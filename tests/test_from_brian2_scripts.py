"""Scripts of published models, in many styles. At each of their runs, an import must do what Brian2 does."""

import runpy
from pathlib import Path

import brian2 as b2
import numpy as np
import pytest
from brian2_comparison import assert_same_run, brian2_defaults  # noqa: F401

import neurosim as ns

SCRIPTS = sorted(Path(__file__).with_name("brian2_scripts").glob("*.py"))
VALIDATED = ["wang_decision", "jeffress", "izhikevich_polychronization", "clopath_voltage", "graupner_brunel"]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_runs_as_in_brian2(script, monkeypatch, seed, tmp_path):
    original, compared = b2.Network.run, []

    def run(network, duration, namespace=None, level=0, **options):
        """One import is made before Brian2's run, and another in the middle of it, which is also saved and loaded."""
        namespace = b2.get_local_namespace(level + 1) if namespace is None else namespace
        objects, imports = set(network.objects), []
        for part in (0.45, 0.55):
            network.objects = set(objects)  # the magic network forgets them after a run
            imports.append(ns.from_brian2(objects if network is b2.magic_network else network, namespace))
            everything = network.sorted_objects
            original(network, part * duration, namespace=namespace)
        if script.stem in VALIDATED:
            monkeypatch.setattr(b2.Network, "run", original)
            assert ns.validate(imports[1], 40 * imports[1].dt).verdict == "same"
        first, second = imports
        first.run(float(duration) * ns.units.second)
        second.run(0.05 * float(duration) * ns.units.second)
        second.save(tmp_path / "imported.h5")
        second = ns.load(tmp_path / "imported.h5")
        second.run(0.5 * float(duration) * ns.units.second)
        compared.extend(assert_same_run(each, everything) for each in (first, second))

    monkeypatch.setattr(b2.Network, "run", run)
    np.random.seed(seed)  # noqa: NPY002
    runpy.run_path(str(script))
    assert compared
    assert min(compared) > 0
