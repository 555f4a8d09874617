"""The examples in the README and the manual run."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import neurosim as ns

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_examples_run_and_print_their_results(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {"__name__": "__main__"})
    plt.close("all")
    printed = capsys.readouterr().out
    assert printed
    assert not re.search("FAIL|FAULT|NOT COMPARED", printed)


def test_the_example_of_a_model_file_loads(tmp_path):
    (tmp_path / "example.toml").write_text(blocks(ROOT / "docs/language.md", "toml")[0])
    assert ns.load_model(tmp_path / "example.toml").method == "exact"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_generated_pages_are_up_to_date():
    for page, text in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / page).read_text(encoding="utf-8") == text(), "run python docs/generate.py"


def test_the_example_of_a_protocol_runs_from_the_command_line(command, seed):
    Path("mine.py").write_text(blocks(ROOT / "docs/own-protocol.md", "python")[0])
    assert "1 of 1 checks passed" in command(f"run mine.py --set rate=20Hz --seed {seed}")
    assert "1 of 1 agree with Brian2" in command("validate mine.py --duration 20ms")


def test_the_site_builds_without_a_warning_and_has_every_public_name(tmp_path):
    command = [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", ROOT / "docs", tmp_path]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    reference = "".join(page.read_text(encoding="utf-8") for page in tmp_path.glob("api/*.html"))
    for module in (ns, ns.analysis, ns.data, ns.io, ns.learn, ns.plot, ns.rl):
        names = [name for name in module.__all__ if callable(getattr(module, name))]
        assert [name for name in names if f'id="{module.__name__}.{name}"' not in reference] == []
