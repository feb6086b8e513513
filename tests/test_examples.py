"""The vignettes, and the examples in the README and the manual, run and print what they show."""

import difflib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from printed import differences
from support import ROOT, SHARED, needs_shared

VIGNETTES = sorted((ROOT / "vignettes").glob("*.py"))
PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if "```python" in page.read_text()]
RENDERER = runpy.run_path(str(ROOT / "docs" / "render_vignettes.py"))
OUTPUT = re.compile(r"```text\n(.*?)```", re.DOTALL)


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


def page_of(script):
    return ROOT / "docs" / "vignettes" / f"{script.stem}.md"


def stale_lines(page, fresh):
    """Prose and code must be the same, and output the same up to Monte Carlo error."""
    if OUTPUT.sub("```text```", page) != OUTPUT.sub("```text```", fresh):
        return list(difflib.unified_diff(page.splitlines(), fresh.splitlines(), n=0))
    blocks = zip(OUTPUT.findall(page), OUTPUT.findall(fresh), strict=True)
    return [pair for shown, printed in blocks for pair in differences(shown, printed)]


@pytest.mark.parametrize("script", VIGNETTES, ids=lambda path: path.stem)
def test_a_vignette_saves_its_figures_and_its_page_is_current(script, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    page = page_of(script)
    assert stale_lines(page.read_text(), RENDERER["render"](script)) == [], "Run `make pages`."
    shown = set(re.findall(r"\]\(figures/(.*?)\)", page.read_text()))
    assert shown == {path.name for path in Path("figures").iterdir()}
    assert all((page.parent / "figures" / name).is_file() for name in shown)


SAMPLE = """Some prose.

```text
Data:    76 rows: 58 events, 18 censored (18 right)
Knots:   0.3, 13.83

             mean     sd  lower  median   upper ess_bulk r_hat
sex[male]  -1.324 0.3906 -2.099  -1.334 -0.5447     5511 1.002
Sampling went well: no divergences, R-hat at most 1.002, and at least 758 effective draws.
     at  estimate  lower  upper
0  12.0       3.0    1.0    7.0
            elpd   se  elpd_diff  se_diff  weight
none     -160.45 4.24       0.00     0.00    0.73
partial  -160.74 4.49      -0.29     1.13    0.27
'none' leads 'partial' by 0.3 (se 1.1), which is within noise: there is no clear winner.
'gamma' leads 'exponential' by 10.6 (se 2.9), which is more than noise.
binomial: [11.5 12.6]
```
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Some prose.", "Some prose. And more."),
        ("58 events", "57 events"),
        ("13.83", "13.84"),
        ("sex[male]", "sex[MALE]"),
        ("-1.324", "-1.454"),  # a third of a posterior sd
        ("0.3906", "0.5906"),
        ("-2.099", "-2.599"),
        ("ess_bulk", "ess_tail"),
        ("no divergences", "2 divergences"),
        ("12.0", "12.1"),
        (" 3.0", " 5.0"),
        ("-160.74", "-162.74"),
        ("there is no clear winner", "there is no winner"),
        ("'gamma' leads 'exponential'", "'exponential' leads 'gamma'"),
        ("11.5", "11.9"),
        ("binomial: [11.5 12.6]\n", ""),
    ],
)
def test_a_stale_page_is_noticed(old, new):
    assert stale_lines(SAMPLE.replace(old, new), SAMPLE)


def test_what_another_run_would_change_is_not_stale():
    changes = {
        "-1.324 0.3906 -2.099": "-1.336 0.3959 -2.131",
        "5511 1.002": "6106 1.000",
        "at least 758": "at least 1,689",
        " 3.0": " 4.0",
        "none     -160.45 4.24": "partial  -160.53 4.44",
        "partial  -160.74 4.49": "none     -160.57 4.30",
        "0.73": "0.54",
        "'none' leads 'partial' by 0.3": "'partial' leads 'none' by 0.0",
        "12.6": "12.7",
    }
    other = SAMPLE
    for old, new in changes.items():
        assert old in other
        other = other.replace(old, new)
    assert stale_lines(other, SAMPLE) == []


@needs_shared
def test_the_beetle_vignette_runs_on_the_real_data(monkeypatch, tmp_path):
    script = str(ROOT / "vignettes" / "beetles.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, str(SHARED / "data" / "beetles.csv")])
    names = runpy.run_path(script, run_name="__main__")
    assert names["beetles"]["t"].max() == 450
    for fit in (names["partial"], names["exponential"], names["gamma"]):
        assert fit.engine == "compiled"
        assert fit.diagnose().ok


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_examples_in_the_manual_run_and_print_what_it_shows(page, monkeypatch, tmp_path):
    """A text block is the output of the example before it, if that example prints anything."""
    monkeypatch.chdir(tmp_path)
    namespace, printed, compared = {}, "", 0
    for language, block in re.findall(r"```(python|text)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":
            printed = RENDERER["output_of"](block, namespace)
        elif printed:
            assert differences(block, printed) == []
            printed, compared = "", compared + 1
    assert "fs" in namespace
    if page.stem == "index":
        assert compared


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
