"""Input past a limit is refused by that limit's name, and input just within it works. Both run under caps."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from neurosim.language import limits
from neurosim.network.component import MAX_SUBSTEPS
from neurosim.units.dimension import MAX_POWER

pytest.importorskip("resource")

FIRING = "cell('v : 1', threshold='v > 1')"
MODULATED = "x0 : 1\ndw/dt = x*modulator/ms : 1 (event-driven)\n"
CASCADE = "dx{k}/dt = (x{n} - x{k})/ms : 1 (event-driven)"
PAST = {
    "cell('#' * 200_001)": limits.TEXT,
    "cell(parameters={'a': '1 a' + ' ' * 10**7 + 'b'})": limits.TEXT,
    "network('lif', v='1+' * 10**6)": limits.TEXT,
    "cell('x' * 101 + ' : 1')": limits.NAME,
    "cell(parameters={'x' * 10**6: 1})": limits.NAME,
    "cell('x = ' + '(' * 101 + '1' + ')' * 101 + ' : 1')": limits.BRACKETS,
    "ns.Where('(' * 100_000)": limits.BRACKETS,
    "cell('x = 1' + '+1' * 501 + ' : 1')": limits.DEPTH,
    "cell('x = 1' + '+1' * 90_000 + ' : 1')": limits.DEPTH,
    "cell('x = ' + '-' * 190_000 + '1 : 1')": limits.DEPTH,
    "cell('x = 9' + '**9' * 60_000 + ' : 1')": limits.DEPTH,
    "cell(threshold=each('a{k}', 15_000, ' or '))": limits.DEPTH,
    "cell(threshold=each('a{k}', 15_000, '<'))": limits.DEPTH,
    "cell(each('x{k} : 1', 2001))": limits.NAMES,
    "cell(parameters={f'p{k}': '1 ms' for k in range(10**5)})": limits.NAMES,
    "ns.Where(each('(' + '+'.join(f'a{{k}}_{j}' for j in range(100)) + ')', 200, '+'))": limits.NAMES,
    f"network({FIRING}, [ns.SynapseModel(each(x + '{{k}} : 1', 1001)) for x in 'ab'])": limits.NAMES,
    "ns.SynapseModel('w : 1', on_pre='w += 1\\n' * 1001)": limits.STATEMENTS,
    f"network({FIRING}, [ns.SynapseModel('w : 1', on_pre='w += 1\\n' * 501)] * 2)": limits.STATEMENTS,
    "cell('x : 1', every={f'{k + 1} ms': 'x += 1' for k in range(101)})": limits.TIMED_BLOCKS,
    "network('lif', ['static'] * 33)": limits.RULES,
    "network('lif', doubled_list(5000))": limits.RULES,
    "cell('x0 : 1', doubling(1900))": limits.EXPANDED,
    "cell('x0 : 1', doubling(300), threshold='x > 1', reset='x0 = x;' * 1000)": limits.EXPANDED,
    "cell('dx0/dt = 0 : 1', doubling(300), each('dy{k}/dt = x*y{k}/ms : 1', 1000))": limits.EXPANDED,
    "ring(101)": limits.COUPLED,
    "ring(1999)": limits.COUPLED,
    f"network({FIRING}, ns.SynapseModel(each({CASCADE!r}, 1000), parameters={{'x1000': 0}}))": limits.COUPLED,
    "conductances(300)": limits.KERNEL,
    "planned(ring(7, 'g', every={'dt': 'g += 1'}))": limits.KERNEL,
    "planned(ring(100, 'g', every={'dt': 'g += 1'}))": limits.KERNEL,
    "planned(cell('x : 1', every={'dt': ('x = x' + '*x+1' * 20 + ';') * 1000}))": limits.KERNEL,
    "planned(cell('x : 1', every={'dt': 'x = x**1.5;' * 751}))": limits.FUNCTIONS,
    "text_of(parse_expression('(0 < ' * 99 + 'x' + ' < 1)' * 99))": limits.PRINTED,
    "ns.to_brian2(network(cell('dx0/dt = -x/ms : 1', doubling(50))))": limits.BRIAN2_SIZE,
    "ns.to_brian2(network(cell('dx/dt = (x' + '+x' * 400 + ')/ms : 1')))": limits.BRIAN2_DEPTH,
    "ns.to_brian2(network(cell('x : 1', threshold='x > 9**9**9')))": limits.BRIAN2_POWER,
    "ns.to_brian2(network(cell('a = 9**999 : 1', threshold='t/ms > (a**999)**999')))": limits.BRIAN2_POWER,
    "loaded('#' * 10**6)": limits.FILE_SIZE,
    "special(huge)": limits.FILE_SIZE,
    "loaded('a = ' + '[' * 33 + ']' * 33)": limits.FILE_NESTING,
    "loaded('a = ' + '[' * 400_000 + ']' * 400_000)": limits.FILE_NESTING,
    "loaded('a = ' + '{a=' * 100_000)": limits.FILE_NESTING,
    "loaded('a.' * 400_000 + 'a = 1')": limits.FILE_NESTING,
    "loaded('[' + '\"a b\" . ' * 100_000 + 'a]')": limits.FILE_NESTING,
}
REFUSALS = {case: f"too many {limit.what}: the limit is {limit.most:,}" for case, limit in PAST.items()} | {
    "cell('x = 1e309 : 1')": "the limit is 1e308",
    "cell('x = ' + '9' * 100_000 + ' : 1')": "the limit is 1e308",
    "cell('x = 0x' + 'f' * 100_000 + ' : 1')": "the limit is 1e308",
    "network(cell(parameters={'a': '9**9**9**9'}))": "infinity",
    "loaded('parameters.a = 0x' + 'f' * 100_000)": "64 bits",
    "loaded('parameters.a = ' + '9' * 100_000)": "digits",
    "cell('x : volt**101')": "exponent of a unit is too large: the limit is 100",
    "cell('x : (volt**1e308)**1e308')": "exponent of a unit",
    "cell('x : volt**9**9**9')": "needs a plain number as its exponent",
    "mV**np.inf": "exponent of a unit",
    "network(cell('dx/dt = x**2/ms : 1', max_step='0.00009 ms'))": "more than 1000 times",
    "network(cell('dx/dt = x**2/ms : 1', max_step='1e-320 s'))": "more than 1000 times",
    "cell('x = ' + '1.' * 90_000 + ' : 1')": "bad syntax",
    "cell('x = [1' + '+1' * 900 + '] : 1')": "not part of the equation language",
    "special(os.mkdir)": "not a file",
    "special(os.mkfifo)": "not a file",
    "special(endless)": "not a file",
    "ns.load_model('a\\0.toml')": "null",
    "loaded('extends = \"model.toml\"')": "unknown key 'extends'",
}
WITHIN = {
    "cell('#' * 200_000).kind": "neuron",
    "planned(cell('d' + 'x' * 100 + '/dt = 1/ms : 1'))": True,
    "prints_back('abs(' * 100 + 'x' + '**x' * 400 + ')' * 100)": True,
    "prints_back('x' + '**x' * 99 + '-x' * 400)": True,
    "prints_back('not ' * 500 + 'x')": True,
    "prints_back(each('a{k}', 501, ' or '))": True,
    "after_a_step(cell('dx/dt = (1' + '+1' * 499 + ')/dt : 1'), 'x')": 500,
    "after_a_step(cell('x : 1', 'y : 1'), 'x', y=1, x='y' + '+y' * 500)": 501,
    "after_a_step(cell('x : 1', every={'dt': 'x += 1;' * 1000}), 'x')": 1000,
    "after_a_step(cell(each('dx{k}/dt = {k}/dt : 1', 210)), 'x209')": 209,
    "after_a_step(cell('dx0/dt = -x/dt : 1', doubling(300)), 'x0', x0=1)": math.exp(-1),
    "after_a_step(cell('x : 1', threshold='1 < 9**9**9', reset='x = 1 / 9**9**9 + 2'), 'x')": 2,
    "planned(cell('x : 1', every={'dt': 'x = x*x + 1;' * 1000}))": True,
    "planned(cell('x : 1', every={'dt': 'x = x**1.5;' * 750}))": True,
    "planned(cell(each('dx{k}/dt = -x{k}/ms : 1', 2000)))": True,
    "planned(cell('x : 1', every={f'{k + 1} ms': 'x += 1' for k in range(100)}))": True,
    "planned(conductances(100))": True,
    "planned(ring(100))": True,
    "planned(ring(101, method='rk4'))": True,
    "planned(ring(5, 'g', every={'dt': 'g += 1'}))": True,
    f"planned({FIRING}, [ns.SynapseModel(f'a{{k}} : 1', on_pre=f'a{{k}} += 1') for k in range(32)])": True,
    f"planned({FIRING}, ns.SynapseModel({MODULATED!r} + doubling(200, '*')))": True,
    "in_brian2(cell('dx/dt = (y' + '+y' * 119 + ')/dt : 1', 'y : 1', method='euler'), 'x', y=1)": 120,
    "in_brian2(cell('dx/dt = ' + '(' * 59 + 'y' + '*y + y)' * 59 + '/dt : 1', 'y : 1', method='euler'), 'x', y=1)": 60,
    "cell('x : volt**100').kind": "neuron",
    "cell('x : volt', 'y = x**(1/3) * x**(1/3) : volt**(2/3)').kind": "neuron",
    "loaded('#' * 999_000)": "neuron",
    "loaded('summary = ' + '[' * 32 + ']' * 32)": "neuron",
}


def outcomes(cases, folder):
    child = subprocess.run(
        [sys.executable, Path(__file__).with_name("large_models.py"), folder],
        input=json.dumps(list(cases)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread's buffers would count towards the cap
        capture_output=True,
        text=True,
        timeout=600,
    )
    found = dict(zip(cases, map(json.loads, child.stdout.splitlines()), strict=False))
    assert len(found) == len(cases), f"the child died in {list(cases)[len(found)]}\n{child.stderr[-2000:]}"
    return found


def test_input_past_a_limit_is_refused_in_a_short_message_that_names_it(tmp_path):
    found = outcomes(REFUSALS, tmp_path)
    wrong = {
        case: text for case, text in found.items() if not str(text).startswith("refused") or REFUSALS[case] not in text
    }
    assert not wrong
    assert [case for case, text in found.items() if len(text) > 800] == []


def test_input_just_within_the_limits_works(tmp_path):
    assert outcomes(WITHIN, tmp_path) == pytest.approx(WITHIN)


def test_each_limit_is_tested_and_in_the_manual():
    manual = (Path(__file__).parents[1] / "docs" / "language.md").read_text(encoding="utf-8").partition("## Limits")[2]
    stated = {each for each in vars(limits).values() if isinstance(each, limits.Limit)}
    assert stated == set(PAST.values())
    for most, what, _ in stated:
        assert f"| {what[0].upper()}{what[1:]} | {most:,} |" in manual
    assert f"| Exponent of a unit | {MAX_POWER} |" in manual
    assert f"| Substeps in a step | {MAX_SUBSTEPS:,} |" in manual
