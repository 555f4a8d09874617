"""Model files as people save and type them."""

import pytest

import neurosim as ns
from neurosim.language.checking import constant_value
from neurosim.units import Mohm, cm2, ms, mV, uF, uS

CLEAN = '''kind = "neuron"
equations = """
dv/dt = (drive - v) / tau : volt  # the membrane
"""

[parameters]
tau = "10 ms"
drive = "-20 mV"
'''


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n").rstrip(),
        "\N{BYTE ORDER MARK}" + CLEAN,
        CLEAN.replace("membrane", "膜, in µm³"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("10 ms", "10\N{NO-BREAK SPACE}ms").replace("/ tau", "/\N{NO-BREAK SPACE}tau"),
        CLEAN.replace("10 ms", "10000 \N{MICRO SIGN}s"),
        CLEAN.replace("/ tau", "/ \N{MICRO SIGN}").replace("tau =", '"\N{MICRO SIGN}" ='),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(net, tmp_path, text):
    (path := tmp_path / "my cell (2).TOML").write_bytes(text.encode())
    cells = net.neurons(1, path)
    net.run(10 * ms)
    assert cells.v[0] / mV == pytest.approx(-20 * 0.6321205588)  # 1 - 1/e


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "as TOML in UTF-8"),
        (f"```toml\n{CLEAN}```".encode(), "line 1, .*'```toml'"),
        (CLEAN.replace("tau = ", "tau =\N{NO-BREAK SPACE}").encode(), r"line 7, .*tau =\\xa0"),
        (CLEAN.replace('"10 ms"', "10 ms").encode(), "line 7, .*'tau = 10 ms'"),
        (CLEAN.replace("10 ms", "10,5 ms").encode(), "parameter 'tau': in '10,5 ms'"),
        (CLEAN.replace("neuron", "Neuron").encode(), "not 'Neuron'"),
        (b"", "must say kind"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    (path := tmp_path / "cell.toml").write_bytes(content)
    with pytest.raises(ns.InputError, match=message):
        ns.load_model(path)


@pytest.mark.parametrize(
    ("text", "value"), [("5 µS", 5 * uS), ("1 µF/cm²", uF / cm2), ("100 M\N{OHM SIGN}", 100 * Mohm)]
)
def test_units_can_be_written_as_in_a_paper(text, value):
    assert constant_value(text) / value == pytest.approx(1)
