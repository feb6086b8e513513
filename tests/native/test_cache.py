"""The cache of machine code, on functions that are quick to compile."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import llvmlite
import numba
import numpy as np
import pytest
import scipy
from numba import types
from support import ROOT

from formulasurv.native import cache
from formulasurv.native.jit import inline
from formulasurv.native.sources import Sources

PACKAGE = ROOT / "src" / "formulasurv"
SIGNATURE = types.float64(types.float64)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    cache._say_once.cache_clear()
    return tmp_path / "cache"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def times(factor):
    return lambda x: factor * x


def at_ten(function):
    """The compiled function's value, and where its code came from."""
    callback = cache.cached_callback(function, SIGNATURE, {}, "a test")
    return callback.ctypes(10.0), "loaded" if callback.cache_hits else "compiled"


def test_code_is_compiled_once_and_only_that_is_announced(folder, capsys):
    assert at_ten(times(2)) == (20, "compiled")
    assert capsys.readouterr().err == "formulasurv: compiling a test (first use only)\n"
    cache._say_once.cache_clear()
    assert at_ten(times(2)) == (20, "loaded")
    assert capsys.readouterr().err == ""


def test_closures_differ_by_the_functions_and_values_that_they_hold(folder):
    def plus_one(function):
        return lambda x: function(x) + 1

    for source in ("compiled", "loaded"):
        for factor in (2, 3):
            assert at_ten(plus_one(inline(times(factor)))) == (10 * factor + 1, source)
            by_default = inline(lambda x, factor=factor: factor * x)
            assert at_ten(plus_one(by_default)) == (10 * factor + 1, source)


NEGATE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: -x)


def test_code_that_holds_an_address_is_not_saved(folder):
    assert at_ten(lambda x: NEGATE(x)) == (-10, "compiled")
    assert not files_in(folder)


def flip_a_bit(content):
    position = content.index(np.float64(2).tobytes()) + 7  # the factor, in the machine code
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
    "garbage": lambda content: np.random.default_rng(0).bytes(len(content)),
    "one bit": flip_a_bit,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_heals(folder, damage):
    at_ten(times(2))
    [file] = files_in(folder)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert at_ten(times(2)) == (20, "compiled")
    assert at_ten(times(2)) == (20, "loaded")


def test_a_file_cannot_stand_in_for_another(folder):
    at_ten(times(2))
    [doubles] = files_in(folder)
    at_ten(times(3))
    [triples] = set(files_in(folder)) - {doubles}
    shutil.copy(doubles, triples)
    assert at_ten(times(3)) == (30, "compiled")


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        *[(library, "__version__", "0.1") for library in (numba, llvmlite, np, scipy)],
        (sys.implementation, "cache_tag", "cpython-399"),
        (numba.config, "BOUNDSCHECK", 1),
        (numba.config, "LOOP_VECTORIZE", 0),
    ],
    ids=["numba", "llvmlite", "numpy", "scipy", "python", "bounds", "vectors"],
)
def test_another_version_or_setting_gets_its_own_code(folder, monkeypatch, owner, name, value):
    at_ten(times(2))
    with monkeypatch.context() as changed:
        changed.setattr(owner, name, value)
        assert at_ten(times(2)) == (20, "compiled")
    assert at_ten(times(2)) == (20, "loaded")


def test_without_a_home_it_compiles_in_memory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # as in a container, under any user id
    assert at_ten(times(2)) == (20, "compiled")
    assert not files_in(tmp_path)


@pytest.fixture
def package(tmp_path):
    """Our ground for compiled code, under an entry point that uses a constant in another file."""
    package = tmp_path / "formulasurv"
    shutil.copytree(PACKAGE / "native", package / "native", ignore=shutil.ignore_patterns("*.pyc"))
    (package / "__init__.py").touch()
    (package / "constants.py").write_text("FACTOR = 2\n")
    (package / "entry.py").write_text(
        "from numba import float64\n"
        "from formulasurv.constants import FACTOR\n"
        "from formulasurv.native.jit import entry_point\n"
        "def scale(x): return FACTOR * x\n"
        "def at_ten(): return entry_point(scale, float64(float64), 'a test').ctypes(10)\n"
    )
    return package


def run(package, first="pass", **settings):
    """The value that a new process gets, and what it tells the user."""
    code = f"{first}; from formulasurv import entry; print(entry.at_ten())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")} | settings
    process = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return float(process.stdout), process.stderr


COMPILING = "formulasurv: compiling a test (first use only)\n"


def test_an_edit_to_another_file_is_seen(package):
    assert run(package) == (20, COMPILING)
    (package / "constants.py").write_text("FACTOR = 3\n")
    assert run(package) == (30, COMPILING)
    assert run(package) == (30, "")


def test_an_upgrade_under_a_running_process_does_not_mix_the_versions(package):
    upgrade = "open('formulasurv/constants.py', 'w').write('FACTOR = 3')"
    assert run(package) == (20, COMPILING)
    assert run(package, first=f"import formulasurv.native.jit; {upgrade}") == (30, COMPILING)
    (package / "constants.py").write_text("FACTOR = 2\n")
    assert run(package) == (20, "")


def test_cpus_that_share_a_folder_each_get_their_own_code(package):
    assert run(package) == (20, COMPILING)
    assert run(package, NUMBA_CPU_FEATURES="") == (20, COMPILING)
    assert run(package, NUMBA_CPU_FEATURES="", NUMBA_CPU_NAME="generic") == (20, COMPILING)
    assert run(package) == (20, "")


def test_with_no_writable_folder_it_compiles_in_memory_and_says_what_to_set(package):
    before = files_in(package.parent)
    value, said = run(package, NUMBA_CACHE_DIR=str(package / "entry.py" / "cache"))
    assert value == 20
    assert "Set NUMBA_CACHE_DIR" in said
    assert files_in(package.parent) == before  # numba would fall back to __pycache__


def test_the_digest_follows_the_sources_and_not_their_place(package, tmp_path):
    digest = Sources(package).digest
    (package / "plots").mkdir()
    (package / "plots" / "bands.py").touch()
    (package / ".#entry.py").symlink_to("an editor's lock")
    assert Sources(shutil.move(package, tmp_path / "moved")).digest == digest


def test_sources_that_are_gone_count_as_changed(package, tmp_path):
    sources = Sources(package)
    assert sources.are_unchanged()
    (package / "constants.py").unlink()
    assert not sources.are_unchanged()
    assert not Sources(tmp_path / "only bytecode").are_unchanged()


def test_the_digest_covers_all_that_compiled_code_imports():
    graph = grimp.build_graph("formulasurv", exclude_type_checking_imports=True, cache_dir=None)
    compiled = graph.find_modules_that_directly_import("formulasurv.native.jit")
    needed = compiled.union(*map(graph.find_upstream_modules, compiled))
    covered = {
        ".".join(Path("formulasurv", name).with_suffix("").parts).removesuffix(".__init__")
        for name in Sources(PACKAGE).files
    }
    assert "formulasurv.inference.compiled.density" in needed
    assert needed <= covered
