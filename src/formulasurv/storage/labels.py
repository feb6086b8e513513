"""The rows' labels, as the user's index had them. Times in any zone come back in UTC."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from formulasurv.storage.columns import decode_column, encode_column


def encode_labels(index: pd.Index) -> list[tuple[Any, dict[str, Any]]]:
    """A column for each level of the index."""
    levels = []
    for position, name in enumerate(index.names):
        labels = index.get_level_values(position)
        if labels.inferred_type == "date":
            labels = pd.DatetimeIndex(labels)
        values, form = encode_column(pd.Series(labels))
        is_naive = isinstance(labels, pd.DatetimeIndex) and labels.tz is None
        levels.append((values, form | {"name": name, "naive": is_naive}))
    return levels


def decode_labels(levels: Sequence[tuple[Any, dict[str, Any]]]) -> pd.Index:
    parts = []
    for values, form in levels:
        labels = pd.Index(decode_column(values, form)).set_names([form["name"]])
        parts.append(labels.tz_localize(None) if form["naive"] else labels)
    return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)
