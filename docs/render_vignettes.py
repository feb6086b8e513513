"""Runs each vignette, and writes it as a page with its output and its figures.

In a vignette, comments that start a line are the page's prose. Name vignettes to render only those.
"""

import contextlib
import io
import itertools
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

PAGES = Path(__file__).resolve().parent / "vignettes"
SCRIPTS = PAGES.parents[1] / "vignettes"


def output_of(code: str, namespace: dict[str, object]) -> str:
    """What the code prints, whatever the width of the terminal."""
    with (
        pd.option_context("display.max_columns", None, "display.width", 100),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        exec(code, namespace)
    return output.getvalue().rstrip()


def render(script: Path) -> str:
    namespace, blocks = {"__name__": "__main__"}, []
    lines = script.read_text().splitlines()
    for is_prose, group in itertools.groupby(lines, lambda line: line.startswith("#")):
        if is_prose:
            blocks.append("\n".join(line[2:] for line in group))
        elif code := "\n".join(group).strip():
            blocks.append(f"```python\n{code}\n```")
            if output := output_of(code, namespace):
                blocks.append(f"```text\n{output}\n```")
            figures = re.findall(r'savefig\("(figures/(.*?)\.png)"', code)
            blocks += [f"![{name.replace('_', ' ')}]({path})" for path, name in figures]
    plt.close("all")
    footer = f"This page is the script `vignettes/{script.name}`, with its output."
    return "\n\n".join([*blocks, footer]) + "\n"


if __name__ == "__main__":
    names, sys.argv[1:] = sys.argv[1:], []
    with contextlib.chdir(PAGES):
        for script in sorted(SCRIPTS.glob("*.py")):
            if script.stem in names or not names:
                Path(f"{script.stem}.md").write_text(render(script))
