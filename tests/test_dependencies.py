"""`pyproject.toml` declares what the package imports. `make lowest` tries the bounds."""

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
