"""Installed outside the checkout, from a wheel and from a git URL, the main job runs."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def call(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(source):
    call(sys.executable, "-m", "build", "--outdir", source.parent / "dist", cwd=source)  # by way of an sdist
    return str(next((source.parent / "dist").glob("*.whl")))


def as_git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        call(*git, *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(
    "package",
    [as_wheel, pytest.param(as_git_url, marks=pytest.mark.skipif(not shutil.which("git"), reason="needs git"))],
)
def test_the_main_job_runs_from_an_installed_package(tmp_path, seed, package):
    source = tmp_path / "source"
    for folder in ("neurosim", "models", "protocols"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)

    home = tmp_path / "environment"
    venv.create(home, with_pip=True)
    paths = sysconfig.get_paths("venv", {"base": str(home), "platbase": str(home)})
    python = Path(paths["scripts"]) / "python"
    call(python, "-m", "pip", "install", "--no-deps", package(source), cwd=tmp_path)
    shutil.rmtree(source, ignore_errors=True)
    # The dependencies are borrowed. A path named in a .pth file does not bring its editable installs along.
    (Path(paths["purelib"]) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    assert str(home) in call(python, "-c", "import neurosim.models as m; print(m.__file__)", cwd=tmp_path)
    assert not {"models", "protocols", "tests"} & {each.name for each in Path(paths["purelib"]).iterdir()}
    printed = call(
        Path(paths["scripts"]) / "neurosim", "run", "stdp_competition", "--json", f"--seed={seed}", cwd=tmp_path
    )
    assert all(check["ok"] for check in json.loads(printed)["checks"])
    assert (tmp_path / "results/stdp_competition/report.html").exists()
