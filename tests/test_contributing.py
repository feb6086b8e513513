"""The family, the term and the modifier of CONTRIBUTING.md, added to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys

from support import ROOT


def test_each_addition_is_one_file_and_one_line_and_then_works(tmp_path):
    package = shutil.copytree(ROOT / "src" / "formulasurv", tmp_path / "formulasurv")
    text = (ROOT / "CONTRIBUTING.md").read_text()
    blocks = re.findall(r"```python\n# (\S+)\n(.*?)```", text, re.DOTALL)
    assert len(blocks) == 6
    for (file, code), (registry, line) in zip(blocks[::2], blocks[1::2], strict=True):
        assert not (package / file).exists()
        assert len(line.splitlines()) == 1
        (package / file).write_text(code)
        before, start, rest = (package / registry).read_text().partition("from formulasurv")
        (package / registry).write_text(before + line + start + rest)

    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    checks = [sys.executable, "-m", "pytest", "-q", "tests/contributed_examples.py"]
    result = subprocess.run(
        checks, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
