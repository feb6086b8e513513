"""The file: ArviZ's tree of draws, and a `model` group with the data and a JSON manifest."""

import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import xarray as xr

from formulasurv.data.frames import select
from formulasurv.errors import FormulasurvWarning
from formulasurv.families.registry import FAMILIES
from formulasurv.families.spline import Spline, SplineFamily
from formulasurv.inference import Effort, Posterior, Settings
from formulasurv.inference.posterior import Run
from formulasurv.likelihood import Family
from formulasurv.predict.prediction import row_labels
from formulasurv.spec import Name, Specification
from formulasurv.spec.build import Saved, specify
from formulasurv.spec.distribution_choice import FamilyChoice
from formulasurv.spec.zero_families import ZERO_FAMILIES
from formulasurv.storage.columns import decode_column, decode_labels, encode_column, encode_labels
from formulasurv.storage.migration import formulas_from_format_1, manifest_from_format_2
from formulasurv.storage.priors import decode_priors, encode_priors, stated_names
from formulasurv.storage.zero_migration import PsiMigration

FORMAT = 4
_MARK = "formulasurv_format"


def write(posterior: Posterior, path: Path, extra_columns: Sequence[str]) -> None:
    _check_destination(path)
    spec, family = posterior.spec, posterior.spec.distribution.family
    frame = spec.frame
    if spec.outcome.subjects is not None:  # the user's own rows, which loading joins again
        frame = select(spec.data, spec.outcome.left.columns() + list(frame))
    extra = select(spec.data, [c for c in extra_columns if c not in frame])
    frame = pd.concat([frame, extra], axis=1)
    labels = select(pd.DataFrame({"row": row_labels(frame)}), ["row"])["row"]
    columns = [encode_column(labels), *(encode_column(column) for _, column in frame.items())]
    index = encode_labels(frame.index)
    manifest = {
        "formulas": spec.formulas,
        "family": family.name,
        "own_family": None if family.name in FAMILIES else _outline(family),
        "link": spec.parts[0].distribution.link,
        "parts": [{"knots": _knots(part), "priors": encode_priors(part)} for part in spec.parts],
        "chained_by": spec.outcome.chained_by,
        "settings": asdict(posterior.settings),
        "details": dict(posterior.details),
        "runs": [asdict(run) for run in posterior.runs],
        "names": list(frame),
        "columns": [form for _, form in columns],
        "index": [form for _, form in index],
    }
    text = json.dumps(manifest, default=lambda number: number.item()).encode()
    tree = posterior.tree()
    tree.attrs[_MARK] = FORMAT
    stored = {f"column{i}": ("row", values) for i, (values, _) in enumerate(columns)}
    stored |= {f"index{i}": ("row", values) for i, (values, _) in enumerate(index)}
    tree["model"] = xr.Dataset(stored | {"manifest": ("byte", np.frombuffer(text, np.uint8))})
    checksums = {
        node.path: {name: {"fletcher32": True} for name in node.data_vars} for node in tree.subtree
    }

    # Only a whole file ever has the final name.
    draft = path.with_name(f".{path.name}.{uuid4().hex}.partial")
    try:
        tree.to_netcdf(draft, engine="h5netcdf", encoding=checksums)
        with draft.open("r+b") as stream:
            os.fsync(stream)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _knots(spec: Specification) -> tuple[float, ...] | None:
    family = spec.distribution.family
    return family.knots[1:-1] if isinstance(family, SplineFamily) else None


def _check_destination(path: Path) -> None:
    """HDF5's own errors name our draft, and bury the cause."""
    if path.is_dir():
        raise IsADirectoryError(
            f"{path} is a folder. Give a file's name, such as {path / 'fit.nc'}."
        )
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"The folder {path.parent} cannot be written to. Choose another.")


def read(path: Path, own_family: Family | None) -> Posterior:
    try:
        with path.open("rb") as stream:
            tree = xr.load_datatree(stream, engine="h5netcdf")
    except FileNotFoundError, IsADirectoryError, PermissionError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is cut short, damaged, or not a netCDF file: {error}") from error
    if _MARK not in tree.attrs:
        raise ValueError(f"{path} is a netCDF file, but not a fit that formulasurv saved.")
    if tree.attrs[_MARK] not in range(1, FORMAT + 1):
        raise ValueError(
            f"{path} has format {tree.attrs[_MARK]}, and this release reads up to {FORMAT}. "
            "Upgrade formulasurv to open it."
        )
    try:
        manifest = json.loads(tree["model"]["manifest"].to_numpy().tobytes())
        if tree.attrs[_MARK] < 3:
            manifest = manifest_from_format_2(manifest)
        return _rebuild(tree, manifest, own_family)
    except (KeyError, TypeError, IndexError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged: part of the fit is missing ({error!r}).") from error


def _outline(family: Family) -> list[str]:
    """All that a file keeps of a user's own family, besides its name."""
    return [family.support.name, *(f"{p.link}({p.name})" for p in family.parameters)]


def _family(manifest: dict[str, Any], knots: Any, given: Family | None) -> FamilyChoice:
    name, outline = manifest["family"], manifest.get("own_family")
    if outline is None and given is not None:
        raise ValueError(f"This fit has the built-in family {name!r}. Load it without family=.")
    if outline is None:
        return name if knots is None else Spline(knots)
    if not isinstance(given, Family) or (given.name, _outline(given)) != (name, outline):
        raise ValueError(
            f"This fit has a family of your own, {name!r}, and a file holds no code. Define it as "
            "it was, with the same name and parameters, and pass it as load(path, family=)."
        )
    return given


def _stored_data(tree: xr.DataTree, manifest: dict[str, Any]) -> pd.DataFrame:
    def stored(prefix: str, forms: list[dict[str, Any]]) -> list[tuple[Any, dict[str, Any]]]:
        return [(tree["model"][f"{prefix}{i}"].to_numpy(), form) for i, form in enumerate(forms)]

    labels, *columns = (decode_column(*pair) for pair in stored("column", manifest["columns"]))
    # Format 1 has only the first column's labels: positions, if the index was not simple.
    levels = stored("index", manifest.get("index", []))
    index = decode_labels(levels) if levels else pd.Index(labels)
    return pd.DataFrame(dict(zip(manifest["names"], columns, strict=True))).set_axis(index)


def _rebuild(tree: xr.DataTree, manifest: dict[str, Any], own_family: Family | None) -> Posterior:
    data, stored = _stored_data(tree, manifest), manifest["parts"]
    families = [_family(manifest, part["knots"], own_family) for part in stored]
    # As categories, the labels stay exactly as they were fitted, whatever is now checked or merged.
    text = [name for name, column in data.items() if column.dtype == object]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FormulasurvWarning)  # they were given when it was fitted
        formulas, labelled = manifest["formulas"], data.astype(dict.fromkeys(text, "category"))
        if tree.attrs[_MARK] == 1:
            formulas = formulas_from_format_1(formulas, labelled)
        stated = {name for part in stored for name in stated_names(part["priors"])}
        # From format 4 on, a file names the plain family.
        migration = None
        if manifest["family"] in ZERO_FAMILIES and families[0] == manifest["family"]:
            migration = PsiMigration(manifest["family"], formulas)
            formulas = migration.formulas
            stated |= {Name(migration.renamed(name.variable), name.label) for name in stated}
        saved = Saved(stated, families)
        spec = specify(formulas, labelled, families[0], manifest["link"], None, saved)
    if migration:
        group = "posterior" if "posterior" in tree.children else "prior"
        stored[0]["priors"], tree[group] = migration.convert(
            spec, stored[0]["priors"], tree[group].to_dataset()
        )
    frame = spec.frame.astype({name: object for name in text if name in spec.frame})
    parts = []
    for part, own in zip(spec.parts, stored, strict=True):
        priors = decode_priors(own["priors"], list(part.predictors))
        parts.append(
            replace(part, data=data, design=replace(part.design, frame=frame), priors=priors)
        )
    spec = spec.with_parts(parts)
    # The column that shows the rows to chain may not be among those that were saved.
    link = manifest.get("chained_by", spec.outcome.chained_by)
    spec = spec.with_outcome(replace(spec.outcome, chained_by=link))
    settings = Settings(**manifest["settings"])
    posterior = Posterior.from_tree(spec, settings, manifest["details"], tree)
    runs = [Run(**run | {"effort": Effort(**run["effort"])}) for run in manifest.get("runs", [])]
    return replace(posterior, runs=tuple(runs))
