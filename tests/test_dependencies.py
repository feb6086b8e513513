"""`pyproject.toml` declares what the package imports. `make lowest` tries the bounds."""

import re
import sys
import tomllib
from importlib import metadata

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"]}
    graph = grimp.build_graph("formulasurv", include_external_packages=True, cache_dir=None)
    imported = {module.partition(".")[0] for module in graph.modules}
    providers = metadata.packages_distributions()
    libraries = {
        canonicalize_name(providers[name][0])
        for name in imported - sys.stdlib_module_names - {"formulasurv"}
    }
    assert "numba" in libraries
    assert libraries <= declared


def test_no_import_is_hidden_from_the_contracts():
    """ruff bans the other ways. A folder that loads lazily may offer only its own modules."""
    package = ROOT / "src" / "formulasurv"
    assert not [path for path in package.rglob("*.py") if "__import__" in path.read_text()]
    lines = [line for stub in package.rglob("*.pyi") for line in stub.read_text().splitlines()]
    assert lines
    assert all(re.match(r"from \.\w", line) for line in lines)
