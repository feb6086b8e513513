"""Registries, in which one import line is all that a new entry needs."""

from collections.abc import Mapping
from typing import Any


def imported[T](namespace: Mapping[str, Any], kind: type[T]) -> list[T]:
    """The instances of `kind` among a module's `globals()`, in the order of its imports."""
    return [value for value in namespace.values() if isinstance(value, kind)]
