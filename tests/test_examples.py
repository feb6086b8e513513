"""The vignettes, and the examples in the README and the manual, run as they stand."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SHARED, needs_shared

VIGNETTES = sorted((ROOT / "vignettes").glob("*.py"))
PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```python" in page.read_text()]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def run_vignette(script, monkeypatch, folder, *arguments):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    return runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("script", VIGNETTES, ids=lambda path: path.stem)
def test_a_vignette_saves_its_figures_and_its_page_is_current(script, monkeypatch, tmp_path):
    run_vignette(script, monkeypatch, tmp_path)
    page = ROOT / "docs" / "vignettes" / f"{script.stem}.md"
    shown = set(re.findall(r"\]\(figures/(.*?)\)", page.read_text()))
    assert shown == {path.name for path in Path("figures").iterdir()}
    assert all((page.parent / "figures" / name).is_file() for name in shown)
    assert all(
        line.removeprefix("#").strip() in page.read_text()
        for line in script.read_text().splitlines()
    )


@needs_shared
def test_the_beetle_vignette_runs_on_the_real_data(monkeypatch, tmp_path):
    names = run_vignette(
        ROOT / "vignettes" / "beetles.py",
        monkeypatch,
        tmp_path,
        str(SHARED / "data" / "beetles.csv"),
    )
    assert names["beetles"]["t"].max() == 450
    for fit in (names["partial"], names["exponential"], names["gamma"]):
        assert fit.engine == "compiled"
        assert fit.diagnose().ok


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_examples_in_the_manual_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(code_of(page), namespace)
    assert "fs" in namespace


def test_simulated_beetles_come_from_their_script(beetles):
    script = ROOT / "src" / "formulasurv" / "data" / "bundled" / "simulate_beetles.py"
    assert runpy.run_path(str(script))["simulate"]().equals(beetles)


def test_the_readme_example_runs_from_a_read_only_wheel_in_two_processes_at_once(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    site = tmp_path / "site"
    install = [
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
        "--target",
        site,
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    code = code_of(ROOT / "README.md") + "\nprint(fs.__file__)"
    installed = set(site.rglob("*"))
    for path in installed:
        path.chmod(0o555 if path.is_dir() else 0o444)
    environment = {
        "PYTHONPATH": str(site),
        "MPLBACKEND": "Agg",
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
    }
    options = {
        "cwd": tmp_path,
        "env": os.environ | environment,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    for process in [
        subprocess.Popen([sys.executable, "-c", code], text=True, **options) for _ in range(2)
    ]:
        out, errors = process.communicate()
        assert process.returncode == 0, errors
        assert str(site) in out
    # Whichever process wrote each file of the cache, a third can load them all.
    warm = subprocess.run([sys.executable, "-c", code], text=True, check=True, **options)
    assert "compiling" not in warm.stderr
    # Permissions do not bind root, so check as well that nothing was written there.
    assert set(site.rglob("*")) == installed
    [package] = [path for path in site.iterdir() if path.suffix != ".dist-info"]
    assert {package / "py.typed", package / "data" / "bundled" / "README.md"} <= installed
