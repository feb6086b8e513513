"""The Bambi model that users get, which reads their frames as we do and takes our draws."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from bambi.utils import get_aliased_name

from formulasurv.data import frames
from formulasurv.errors import listing, unknown, warn
from formulasurv.helpers.arrays import Floats
from formulasurv.inference.bambi.draws import with_bambis_names
from formulasurv.inference.bambi.interpret import expose_columns
from formulasurv.inference.bambi.translation import Translation
from formulasurv.likelihood import LINKS
from formulasurv.spec import Design, Specification
from formulasurv.spec.outcome.response import read_response

_ROW = "__obs__"
"""Bambi's name for the dimension of the rows."""
_KINDS = ("response_params", "response")


class BambiModel(bmb.Model):
    """Bambi's own terms are the columns of our design, so each new frame is first made into one."""

    _translation: Translation
    _draw_responses: Callable[..., Floats]

    @classmethod
    def of(cls, spec: Specification, draw_responses: Callable[..., Floats]) -> Self:
        """`draw_responses` stands in for Bambi's, which knows neither cure nor truncation."""
        translation = Translation(spec, cls, uncentred=True)
        model = translation.model
        model._translation, model._draw_responses = translation, draw_responses
        # Bambi would parse the response's name as an expression in the new frame.
        model.response_term.evaluate_new_data = lambda design: design[_ROW].to_numpy()
        expose_columns(model, spec)
        return model

    def predict(
        self,
        idata: xr.DataTree,
        kind: str = "response_params",
        data: frames.Data = None,
        inplace: bool = True,
        include_group_specific: bool = True,
        sample_new_groups: bool | None = None,
        random_seed: Any = None,
    ) -> xr.DataTree | None:
        """`bambi.Model.predict`, for a frame like the data and for Bambi's draws or ours."""
        if kind not in _KINDS:
            raise ValueError(unknown("kind", kind, _KINDS))
        tree = self._as_bambis(idata)
        super().predict(
            tree,
            data=None if data is None else self._design(data, include_group_specific),
            include_group_specific=include_group_specific,
            sample_new_groups=sample_new_groups,
            random_seed=random_seed,
        )
        if kind == "response_params":
            return self._deliver(tree, idata, inplace)
        responses = self._responses(tree["posterior"].dataset, data, random_seed)
        tree["posterior_predictive"] = responses.to_dataset()
        if data is None and not self._is_all_exact:
            warn(
                "These responses are not censored, so they cannot be set beside the data, and the "
                "tree has no observed values. Check the model with plot_ppc_ecdf() or to_arviz()."
            )
        return self._deliver(tree, idata, inplace, "posterior_predictive", "observed_data")

    def compute_log_likelihood(
        self, idata: xr.DataTree, data: frames.Data = None, inplace: bool = True
    ) -> xr.DataTree | None:
        """`bambi.Model.compute_log_likelihood`, for a frame like the data and for either draws."""
        if not self._translation.is_native:
            raise NotImplementedError(
                "Bambi cannot score censored, truncated or weighted rows, families that it lacks, "
                "or a model with cure, zi, hu, floor or ceiling. Use the fit's own "
                "log_likelihood(), loo() or to_arviz()."
            )
        tree = self._as_bambis(idata)
        super().compute_log_likelihood(tree, None if data is None else self._with_response(data))
        return self._deliver(tree, idata, inplace, "log_likelihood")

    def _as_bambis(self, idata: xr.DataTree) -> xr.DataTree:
        if "posterior" not in idata.children:
            raise ValueError("These draws have no posterior group. Bambi predicts only from a fit.")
        tree = idata.copy()
        tree["posterior"] = with_bambis_names(idata["posterior"].to_dataset(), self._translation)
        tree["observed_data"] = self._observed()
        return tree

    @property
    def _is_all_exact(self) -> bool:
        return bool(self._translation.spec.records.exact.all())

    def _observed(self) -> xr.Dataset:
        """Without the values if some are censored, since ArviZ would take those for exact.

        `bambi.interpret` needs the group in any case, for the name of the rows' dimension.
        """
        spec = self._translation.spec
        values = spec.records.lower
        observed = xr.Dataset(coords={_ROW: np.arange(len(values))})
        if self._is_all_exact:
            is_count = spec.distribution.family.support.discrete
            name = get_aliased_name(self.response_term)
            observed[name] = _ROW, values.astype(np.int64 if is_count else float)
        return observed

    def _deliver(
        self, tree: xr.DataTree, idata: xr.DataTree, inplace: bool, *groups: str
    ) -> xr.DataTree | None:
        """Return the results, or add them to `idata`, whose own draws keep their names."""
        if not inplace:
            return tree
        names = [get_aliased_name(own) for own in self.conditional_parameters.values()]
        posterior = idata["posterior"].to_dataset().drop_dims(_ROW, errors="ignore")
        if taken := [name for name in names if name in posterior]:
            raise ValueError(
                f"Bambi's results would replace the draws of {listing(taken)}. Pass inplace=False."
            )
        idata["posterior"] = posterior.assign({name: tree["posterior"][name] for name in names})
        for group in groups:
            idata[group] = tree[group].to_dataset()
        return None

    def _design(self, data: frames.Data, with_groups: bool) -> pd.DataFrame:
        spec = self._translation.spec
        frame = _read_columns(data, spec.predictor_columns(factors=with_groups))
        # Without groups every row gets the first level, whose effects Bambi then leaves out.
        codes = {
            name: factor.codes(frame, allow_new=True) if with_groups else np.zeros(len(frame), int)
            for name, factor in spec.factors.items()
        }
        return self._translation.columns.for_rows(Design.of(spec.predictors, frame, codes))

    def _with_response(self, data: frames.Data) -> pd.DataFrame:
        """The design, beside the response's columns under the one name `_ROW`."""
        spec = self._translation.spec
        left, family = spec.outcome.left, spec.distribution.family
        frame = _read_columns(data, left.columns())
        records = read_response(left, family, spec.evaluator, frame)[0]
        observed = self._translation.observed(records)
        response = pd.DataFrame(np.column_stack(observed), columns=[_ROW] * len(observed))
        return pd.concat([self._design(data, with_groups=True), response], axis=1)

    def _responses(self, posterior: xr.Dataset, data: frames.Data, seed: Any) -> xr.DataArray:
        spec = self._translation.spec
        if data is None:
            data = spec.frame.iloc[spec.outcome.rows]
        own = [self.parameters[name] for name in self.family.likelihood.params]
        natural = [posterior[get_aliased_name(parameter)] for parameter in own]
        location = natural[0]
        links = [self.family.link[own[0].name].name]
        links += [parameter.link for parameter in spec.distribution.parameters]
        count = location.sizes["chain"] * location.sizes["draw"]
        with np.errstate(divide="ignore"):
            linear = [
                LINKS[link].apply(values.to_numpy().reshape(count, -1))
                for link, values in zip(links, natural, strict=True)
            ]
        read_columns, rng = partial(_read_columns, data), np.random.default_rng(seed)
        responses = self._draw_responses(spec, linear, read_columns, rng)
        name = get_aliased_name(self.response_term)
        return location.copy(data=responses.reshape(location.shape)).rename(name)


def _read_columns(data: frames.Data, names: Sequence[str]) -> pd.DataFrame:
    """No row may be dropped, since Bambi pairs results with rows by position."""
    frame = frames.select(frames.as_frame(data, names), names)
    for name, column in frame.items():
        advice = "Fill it in, or drop the row."
        frames.refuse_rows(column.isna().to_numpy(), frame, f"{name!r} is missing", advice)
    return frame
