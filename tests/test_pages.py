"""The report of a run, and what notebooks show."""

import copy
import html
import re
import tracemalloc
from html.parser import HTMLParser
from xml.etree import ElementTree

import nbclient
import nbformat
import numpy as np
import pytest
import tomli_w

import neurosim as ns
from neurosim.language.library import as_model, library_files
from neurosim.pages.mathematics import lines_of
from neurosim.pages.text import table_of
from neurosim.units import Hz, ms, mV, nS, pA

ATTACK = '<script src="x">&</script>'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def read_aloud(element):
    """MathML on one line, with braces for what its layout groups."""
    parts = [read_aloud(each) for each in element]
    forms = {"mfrac": "{{{}}}/{{{}}}", "msup": "{}^{{{}}}", "msub": "{}_{}", "msqrt": "√{{{}}}", "mspace": " "}
    return forms[element.tag].format(*parts) if element.tag in forms else (element.text or "") + "".join(parts)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a - (b - c) + (a + b)*c", "a−(b−c)+(a+b)⋅c"),
        ("-(a + b) / tau_plus", "{−(a+b)}/{τ_+}"),
        ("a - -b*c", "a−(−b⋅c)"),
        ("a * -2", "a⋅(−2)"),
        ("(-a)**2 - a**-b + (a/b)**c + (a**b)**c", "(−a)^{2}−a^{−b}+({a}/{b})^{c}+(a^{b})^{c}"),
        ("a * (b % c) + a // b", "a⋅(bmodc)+⌊{a}/{b}⌋"),
        ("(a < b) * (not (a or b) and c)", "(a<b)⋅(not(aorb)andc)"),
        ("sqrt(abs(r1)) * exp(-50*mV / v_rest)", "√{|r_1|}⋅exp({−50 mV}/{v_rest})"),
        ("2.5e-7**a + 1e20", "(2.5×10^{−7})^{a}+10^{20}"),
    ],
)
def test_mathematics_keeps_the_meaning(text, shown):
    (line,) = lines_of({"kind": "neuron", "equations": f"dx/dt = {text} : 1"})
    assert read_aloud(ElementTree.fromstring(line.formula)) == "{dx}/{dt}=" + shown


@pytest.mark.parametrize("name", [*library_files(), ["tsodyks_markram", "stdp_triplet"]], ids=str)
def test_a_model_s_saved_text_is_the_model(name, tmp_path):
    model = ns.load_model(name) if isinstance(name, str) else as_model(name, ns.SynapseModel)
    (tmp_path / "saved.toml").write_text(tomli_w.dumps(table_of(model)), encoding="utf-8")
    saved = ns.load_model(tmp_path / "saved.toml")
    for key in ("variables", "parameters", "initial", "periodic", "method", "max_step"):
        assert getattr(saved, key) == getattr(model, key)
    for key in ("_firing", "on_pre", "on_post", "later", "bounds") if isinstance(name, str) else ():
        assert getattr(saved, key, None) == getattr(model, key, None)
    formulas = [ElementTree.fromstring(each) for each in re.findall("<math.*?</math>", model._repr_html_())]
    derivatives = [each for each in map(read_aloud, formulas) if "/{dt}=" in each]
    assert len(derivatives) == sum(each.kind == "differential" for each in model.variables.values())


def test_the_report_stands_alone_and_text_stays_text(tmp_path):
    (tmp_path / "a&b.py").write_text(f'''"""{ATTACK}\\n\\n{ATTACK} """
from typing import NamedTuple
import neurosim as ns
from neurosim.units import ms
X = {ATTACK!r}
class Parameters(NamedTuple):
    label: str = X
def run(p, seed):
    ns.Network().neurons(1, ns.NeuronModel("dv/dt = -v / (5*ms) : volt", name=X))
    return ns.Outcome({{X: X}}, [ns.Check.at_most(X, 2 * ms, 1 * ms, X)])
def figure(data):
    return ns.plot.raster(([0], [1] * ms))
''')
    run = ns.run_protocol(tmp_path / "a&b.py", out=tmp_path)
    source = (run.folder / "report.html").read_text(encoding="utf-8")
    report, summary = Page(source), Page(run._repr_html_())
    assert (report.text.count(ATTACK), summary.text.count(ATTACK)) == (8, 5)
    assert {"math", "img"} <= report.tags
    assert "script" not in report.tags | summary.tags
    assert all(each.startswith("data:") for each in report.links)
    assert not re.search(r"url\(|@import", source)
    for text in ("0 of 1 checks passed", "expected 1 ms or less", "neurosim run './a&b'", np.__version__):
        assert text in report.text


def plastic(seed, size):
    net = ns.Network(seed=seed)
    cells = net.neurons(size, "lif_cond", I=ns.Uniform(200 * pA, 400 * pA), v="-60*mV + i*0.4*mV")
    synapses = net.connect(cells[10:], cells, "stdp_pair", target="g_exc", scale=0.001 * nS, w=ns.Uniform(0, 1))
    net.poisson_drive(cells[:5], "v", 10 * Hz, 1 * mV, name=ATTACK)
    net.connect(net.poisson(5, 100 * Hz), cells[[1, 3]], "stdp_dopamine", modulator=net.modulator(tau=5 * ms))
    net.record_spikes(cells), net.record(synapses, "w", indices=[0, 1])
    return net


def shown(thing):
    return " ".join(html.unescape(re.sub("<style>.*</style>|<[^>]*>", " ", thing._repr_html_(), flags=re.S)).split())


def test_summaries_tell_the_truth_and_change_nothing(seed):
    net = plastic(seed, 40)
    net.run(5 * ms)
    twin, cells, synapses = copy.deepcopy(net), net["neurons"], net["synapses"]
    for each in [net, *net._by_name().values(), cells[3:9], cells[[7, 2]], cells["i < 0"], net.profile()]:
        assert "script" not in Page(each._repr_html_()).tags
    assert "synapses projection 1,200 synapses neurons[10:40] → neurons, stdp_pair" in shown(net)
    for group, key in [(cells, "v"), (cells[3:9], "I"), (cells[[7, 2]], "I"), (synapses, "w"), (synapses, "x")]:
        text, values = shown(group), getattr(group, key)
        assert f" {key} {values.mean():.4g} {values.min():.4g} {values.max():.4g} " in text
    assert "tau_m 20 ms" in shown(cells)
    for each in (net, twin):
        each.run(20 * ms)
    assert np.array_equal(synapses.w, twin["synapses"].w)


def test_a_summary_of_millions_of_synapses_takes_little_memory(seed):
    net = plastic(seed, 2500)
    net.run(1 * ms)
    shown(net["neurons"])
    before = net.profile().bytes
    tracemalloc.start()
    text = shown(net["synapses"]) + shown(net)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "6,225,000 synapses" in text
    assert (peak < 3e6, net.profile().bytes) == (True, before)


NOTEBOOK = """
import sys
sys.modules["ipywidgets"] = None
import time
import neurosim as ns, neurosim.progress
from neurosim.units import ms, second
net = ns.Network(seed=1)
cells = net.neurons(10_000, "lif")
display(net, cells, cells[:2], cells.model, net.record(cells, "v", every=second), net.profile())
---
neurosim.progress._PATIENCE = 0
for _ in range(2):
    with neurosim.progress.Progress("<waiting>", 4) as progress:
        for done in range(3):
            progress(done)
net.run(20 * second)
"""


def test_a_real_kernel_shows_summaries_and_bars():
    updates = []

    class Client(nbclient.NotebookClient):
        def process_message(self, message, cell, index):
            if index and "display_data" in message["msg_type"]:
                updates.append(message["content"]["data"]["text/html"])
            return super().process_message(message, cell, index)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in NOTEBOOK.split("---")])
    summaries, bars = (each.outputs for each in Client(notebook, kernel_name="python3").execute().cells)
    assert ['class="neurosim' in each.get("data", {}).get("text/html", "") for each in summaries] == [True] * 6
    assert any("&lt;waiting&gt;: 25%" in each for each in updates)
    assert any("<progress" in each and "simulating" in each for each in updates)
    assert [each["data"]["text/html"] for each in bars] == [""]
