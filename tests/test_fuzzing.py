"""Random texts and damaged model files. Each must give the right result, or one of our own errors.

NEUROSIM_FUZZ=100 makes each search a hundred times as long.
"""

import contextlib
import os
import pickle
import random
import re

import numpy as np
import pytest

import neurosim as ns
from neurosim.cli.trials import trial_network
from neurosim.errors import NeurosimError
from neurosim.language.evaluate import evaluate
from neurosim.language.integrators import integrate
from neurosim.language.library import library_files
from neurosim.language.parser import parse_expression, text_of
from neurosim.network.planning import scheduled
from neurosim.units import ms

EFFORT = int(os.environ.get("NEUROSIM_FUZZ", "1"))

FUNCTIONS = "exp expm1 log log10 log1p sqrt abs sign floor ceil sin cos tan sinh cosh tanh arcsin arctan"
# Each form, what it means, and how tightly it binds; then how tightly each operand must.
ATOM = 9
FORMS = [
    ("{} or {}", np.logical_or, 0, (0, 1)),
    ("{} and {}", np.logical_and, 1, (1, 2)),
    ("not {}", np.logical_not, 2, (2,)),
    ("{} < {} <= {}", lambda a, b, c: (a < b) & (b <= c), 3, (4, 4, 4)),
    *((f"{{}} {sign} {{}}", eval(f"lambda a, b: a {sign} b"), 3, (4, 4)) for sign in ("<", ">=", "==", "!=")),
    *4 * [("{} + {}", np.add, 4, (4, 5)), ("{} - {}", np.subtract, 4, (4, 5)), ("-{}", np.negative, 6, (6,))],
    *4 * [("{}*{}", np.multiply, 5, (5, 6)), ("{}/{}", np.divide, 5, (5, 6)), ("{}**{}", np.power, 7, (8, 6))],
    ("{} // {}", np.floor_divide, 5, (5, 6)),
    ("{} % {}", np.remainder, 5, (5, 6)),
    ("+{}", np.positive, 6, (6,)),
    ("int({})", np.trunc, ATOM, (0,)),
    ("clip({}, {}, {})", np.clip, ATOM, (0, 0, 0)),
    *((f"{each}({{}})", getattr(np, each), ATOM, (0,)) for each in FUNCTIONS.split()),
]
LEAVES = [*3 * "xya", "b", "0", "1", "2", "3", "0.5", "0.3", "1e-3", "33", "True"]


def random_formula(rng, depth):
    """A text with no more brackets than it needs, how tightly it binds, and what it computes.

    The last takes the names' values and a function that disturbs each result, as rounding might.
    """
    if not depth:
        leaf = rng.choice(LEAVES)
        return leaf, ATOM, lambda values, _: np.asarray(eval(leaf, {}, values), float)
    form, meaning, binding, needed = rng.choice(FORMS)
    operands = [random_formula(rng, rng.randrange(depth)) for _ in needed]
    texts = [text if found >= least else f"({text})" for (text, found, _), least in zip(operands, needed, strict=True)]

    def compute(values, disturbed):
        result = np.asarray(meaning(*(each(values, disturbed) for _, _, each in operands)), float)
        return result if binding <= 3 else disturbed(result)

    return form.format(*texts), binding, compute


@np.errstate(all="ignore")
def settled_values(compute, values, generator):
    """The formula's values, and where they do not hang on rounding. None if a step on the way is not finite."""
    steps = []
    truth = np.broadcast_to(compute(values, lambda result: steps.append(result) or result), values["x"].shape)
    if not all(np.all(np.abs(each) < 1e100) for each in steps):
        return None

    def disturbed(result):
        return result + (np.abs(result) + 1e-2) * 1e-12 * generator.normal(size=(60, truth.size))

    return truth, np.all(np.atleast_2d(np.isclose(compute(values, disturbed), truth, rtol=1e-8, atol=1e-8)), axis=0)


@pytest.mark.parametrize("case", range(EFFORT))
def test_the_whole_grammar_means_the_same_in_numpy_statements_and_equations(seed, case):
    rng, generator = random.Random(f"{seed} {case}"), np.random.default_rng([seed, case])
    values = {key: generator.choice([-2, -1, 0, 1, 2, 3, *generator.normal(size=12)], 17) for key in "xyb"} | {"a": 0.7}
    formulas = []
    while len(formulas) < 40:
        text, _, compute = random_formula(rng, rng.randrange(1, 7))
        if settled := settled_values(compute, values, generator):
            formulas.append((text, *settled))
    lines = [f"s{k} : 1\ne{k} = {text} : 1\ndd{k}/dt = e{k}/dt : 1" for k, (text, _, _) in enumerate(formulas)]
    model = ns.NeuronModel(
        "\n".join([*lines, "dx/dt = 0 : 1", "dy/dt = 0 : 1"]), parameters={"a": 0, "b": 0}, method="euler"
    )
    net = ns.Network(seed=seed)
    cells = net.neurons(17, model, **values)
    cells.every(net.dt, "\n".join(f"s{k} = {text}" for k, (text, _, _) in enumerate(formulas)))
    net.run(net.dt)
    for k, (text, truth, settled) in enumerate(formulas):
        for prefix in "sed":
            found = np.asarray(getattr(cells, f"{prefix}{k}"))
            assert found[settled] == pytest.approx(truth[settled], rel=1e-7, abs=1e-7), (prefix, text)
    assert np.mean([settled.mean() for _, _, settled in formulas]) > 0.5


def test_text_and_pickles_give_back_the_same_expression(seed):
    rng = random.Random(seed)
    for _ in range(500 * EFFORT):
        parsed = parse_expression(random_formula(rng, 6)[0])
        assert parse_expression(text_of(parsed)) is parsed
        assert pickle.loads(pickle.dumps(parsed)) is parsed


WORDS = """0 1 -1 2 0.5 1e308 1e-320 9**9**9 1e999 nan inf pi True t dt i j N w v xi xi_1 target scale delay modulator
efficacy lastspike not_refractory N_incoming v_pre v_post w_post ms mV volt second boolean integer rand() randn()
poisson(t/ms) incoming(w) outgoing(1) cumulative(w) delayed(v,ms) timestep(t,dt) exp not lambda é µ 10³ _x"""
SIGNS = [*"+-*/%=<>()[]{},.:;#'\"\\\n\t\0", "**", "//", "+=", "*=", "**=", "==", " and ", " or ", "\\ud800", "\\u2028"]
FLAGS = "shared,constant,learned,summed,event-driven,clock-driven,unless refractory,constant over dt"
VALUES = """0 -1 1e308 1e-320 nan inf true "" "0" "x" "t" "rand()" "1e-320*ms" "1e300*ms" "-1*ms" "inf*ms" "0*ms" "dt"
[] [[]] [1,2] ["1*ms","2*ms"] [1,[2]] {} {a=1} {w=[0,1]} {w=["inf",0]} {w=[]} {dt="w=1"} {ms=1} {a={b=1}} 2020-01-01
07:00:00 99999999999999999999 "exact" "euler" "rk4" "exponential_euler" "synapse" "neuron" """
KEYS = """kind name equations threshold reset refractory parameters sets initial every method max_step on_pre on_post
after_pre after_post bounds trial w"""
WORDS, FLAGS, VALUES, KEYS = WORDS.split(), FLAGS.split(","), VALUES.split(), KEYS.split()


def mutated(rng, text):
    """A model file with one change: to a word, sign, flag, value, key or line."""
    lines = [line for line in text.split("\n") if not line.startswith(("#", "summary", "citation"))]
    at = rng.randrange(len(lines))
    line = lines[at].partition("  #")[0]

    def swap(pattern, choices):
        found = list(re.finditer(pattern, line))
        if not found:
            return line
        old = rng.choice(found)
        return line[: old.start()] + rng.choice(choices).replace("@", old[0]) + line[old.end() :]

    own = re.findall(r"\b[a-zA-Z]\w*", "\n".join(lines))
    lines[at] = rng.choice(
        [
            swap(r"\b[\w.]+", WORDS),
            swap(r"\b[\w.]+", own),
            swap(r"\b[\w.]+", [f"(@{sign}{rng.choice(WORDS)})" for sign in ("*", "**", "+", "/", ">")]),
            swap(r"\b[\w.]+", ["abs(@)", "(-@)", "(@*0)", "(@+@)", "sqrt(@*@)", "clip(@,0,inf)", "(@*int(t>dt))"]),
            swap(r"[-+*/=<>(),:]", SIGNS),
            swap(r"(?<=\w) [-+] ", [" + ", " - "]),
            swap(r"(?<= : )[^(]*(\(.*\))?$", [f"{line.partition(' : ')[2].split(' ')[0]} ({each})" for each in FLAGS]),
            swap(r"(?<= = ).*", VALUES),
            f"{rng.choice(KEYS)} = {rng.choice(VALUES)}\n{line}",
            rng.choice(lines),
            "",
        ]
    )
    if rng.random() < 0.1:
        lines.insert(0, f"{rng.choice(KEYS)} = {rng.choice(VALUES)}")
    return "\n".join(lines)


def mutants(rng, path, kinds=("neuron", "synapse")):
    """Writes one damaged library file after another to `path`."""
    files = [file for key, file in library_files().items() if ns.load_model(key).kind in kinds]
    originals = [each.read_text(encoding="utf-8") for each in files]
    while True:
        text = rng.choice(originals)
        for _ in range(rng.choice([1, 1, 2, 4])):
            text = mutated(rng, text)
        path.write_text(text, encoding="utf-8")
        yield text


def test_a_damaged_model_file_gives_kernels_or_one_of_our_errors(seed, tmp_path):
    path, refused, count = tmp_path / "mutant.toml", 0, 600 * EFFORT
    for _, text in zip(range(count), mutants(random.Random(seed), path), strict=False):
        try:
            list(scheduled(trial_network(path, None, seed)))  # writes every kernel, and compiles none
        except NeurosimError:
            refused += 1
        except Exception as error:
            error.add_note(text)
            raise
    assert 0.3 * count < refused < 0.9 * count


def one_step(model, rng):
    """The variables after a step, from a kernel and from NumPy; None if more than the equations take part."""
    net, definition = ns.Network(dt=0.01 * ms), model.definition
    cells = net.neurons(5, model)
    if cells._substeps > 1 or definition.each_step or definition.periodic or definition.delayed:
        return None
    for key in definition.derivatives:
        cells.set_si(key, np.asarray(getattr(cells, key)) * [rng.uniform(0.9, 1.1) for _ in range(5)])
    before = {key: np.array(getattr(cells, key), float) for key in [*definition.variables, "t", "dt", "i", "N"]}
    expected = {
        key: evaluate(each, before.get) for key, each in integrate(definition.derivatives, model.method).items()
    }
    spikes = net.record_spikes(cells) if definition.threshold else []
    if not all(np.all(np.abs(each) < 1e6) for each in expected.values()):
        return None
    net.run(net.dt)
    return None if len(spikes) else [(np.asarray(getattr(cells, key)), each) for key, each in expected.items()]


def test_a_changed_neuron_takes_the_step_that_the_plain_evaluator_takes(seed, tmp_path):
    path, compared, rng = tmp_path / "mutant.toml", 0, random.Random(seed)
    known = [model.definition.derivatives for model in map(ns.load_model, library_files()) if model.kind == "neuron"]
    for text in mutants(rng, path, ["neuron"]):
        if re.search(r"e308|e300|e-320|9\*\*9", text):  # there, the order of operations decides what overflows
            continue
        with contextlib.suppress(NeurosimError):
            model = ns.load_model(path)
            if model.kind == "neuron" and model.definition.derivatives not in known and (pairs := one_step(model, rng)):
                for found, expected in pairs:
                    assert found == pytest.approx(expected, rel=1e-6, abs=1e-17), text
                if (compared := compared + 1) == 3 * EFFORT:
                    break
