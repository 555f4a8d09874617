"""Input of any size, and a child process that tries it under a cap on memory and time.

`python large_models.py FOLDER` reads a list of expressions as JSON, and prints the outcome of each.
"""

import copy
import json
import os
import pickle
import resource
import sys
from pathlib import Path

import numpy as np

import neurosim as ns
from neurosim.language.parser import parse_expression, text_of
from neurosim.network.planning import scheduled
from neurosim.units import mV, nS

MEMORY, SECONDS = 2 * 2**30, 120


def cell(*lines, **options):
    return ns.NeuronModel("\n".join(lines), **options)


def each(form, count, between="\n"):
    """`form` for k = 0, 1, ..., where n is the next k."""
    return between.join(form.format(k=k, n=k + 1) for k in range(count))


def doubling(levels, sign="+"):
    """Subexpressions whose text doubles at each level. With a plus, x is x0."""
    form = "x{n} = (x{k} + x{k})/2 : 1" if sign == "+" else "x{n} = x{k} * x{k} : 1"
    return f"{each(form, levels)}\nx = x{levels} : 1"


def ring(count, rate="1", **options):
    """A linear system in which each variable acts on all others. The sum decays as exp(-rate*t/ms)."""
    lines = (f"dx{k}/dt = {rate}*(x{(k + 1) % count} - 2*x{k})/ms : 1" for k in range(count))
    return cell(*lines, "g : 1", initial={"x0": 1}, **options)


def conductances(count):
    """A neuron with `count` gates, two for each current."""
    lines = [f"dv/dt = -(nS*(v + 65*mV) + {each('I{k}', count // 2, ' + ')}) / (100*pF) : volt"]
    lines += [each("I{k} = g{k} * m{k}**3 * h{k} * (v - E{k}) : amp", count // 2)]
    for k, gate in enumerate(f"{kind}{k}" for k in range(count // 2) for kind in "mh"):
        lines += [f"d{gate}/dt = alpha_{gate}*(1 - {gate}) - beta_{gate}*{gate} : 1"]
        lines += [f"alpha_{gate} = 1 / exprel(({k / 4}*mV - v) / (10*mV)) / ms : hertz"]
        lines += [f"beta_{gate} = 0.4 * exp(-(v + {65 + k / 4}*mV) / (18*mV)) / ms : hertz"]
    parameters = {f"{key}{k}": value for k in range(count // 2) for key, value in (("g", nS), ("E", -k * mV))}
    return cell(*lines, parameters=parameters, initial={"v": -65 * mV}, threshold="v > 0*mV", method="rk4")


def network(model, rule=None, **values):
    net = ns.Network(seed=1)
    cells = net.neurons(1, model, name="cells", **values)
    if rule is not None:
        modulated = isinstance(rule, ns.SynapseModel) and rule.is_modulated
        net.connect(cells, cells, rule, modulator=net.modulator() if modulated else None)
    return net


def planned(model, rule=None, **values):
    """Copy and pickle a network, and write all its kernels. Only compiling is left out."""
    net = pickle.loads(pickle.dumps(copy.deepcopy(network(model, rule, **values))))
    return len(list(scheduled(net))) > 0


def after_a_step(model, key, **values):
    net = pickle.loads(pickle.dumps(network(model, **values)))
    net.run(net.dt)
    return float(getattr(net["cells"], key)[0])


def in_brian2(model, key, **values):
    import brian2

    brian2.prefs.codegen.target = "numpy"
    exported = ns.to_brian2(network(model, **values))
    exported.run(0.1 * brian2.ms, namespace={})
    return float(getattr(exported["cells"], key)[0])


def prints_back(text):
    return parse_expression(text_of(parsed := parse_expression(text))) is parsed


def loaded(text):
    Path("model.toml").write_text(f'kind = "neuron"\n{text}', encoding="utf-8")
    return ns.load_model("model.toml").kind


def special(make):
    make(name := f"{make.__name__}.toml")
    return ns.load_model(name)


def endless(name):
    os.symlink("/dev/zero", name)


def huge(name):
    with open(name, "wb") as file:
        file.truncate(10**10)  # sparse, so it takes no room


def doubled_list(levels):
    rules = ["static"]
    for _ in range(levels):
        rules = [rules, rules]
    return rules


def outcome(expression):
    try:
        return np.asarray(eval(expression)).tolist()
    except ns.InputError as error:
        return f"refused: {error}"
    except Exception as error:
        return f"crashed: {error!r:.300}"


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    os.chdir(sys.argv[1])
    for expression in json.load(sys.stdin):
        print(json.dumps(outcome(expression), default=repr), flush=True)
