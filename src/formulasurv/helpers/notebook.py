"""HTML for notebooks, in which users' text stays text."""

from collections.abc import Iterable
from html import escape


def to_html(table: str, notes: Iterable[str], heading: str = "") -> str:
    """A table that is HTML already, between plain text."""
    before = f"<pre>{escape(heading)}</pre>" if heading else ""
    after = "".join(f"<p>{escape(note)}</p>" for note in notes)
    # These classes keep a notebook from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{before}{table}{after}</div>'
