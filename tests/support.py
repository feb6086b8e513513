import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import formulasurv as fs
from formulasurv.likelihood import LOCATION

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


def shared_data(name):
    return pd.read_csv(SHARED / "data" / f"{name.removesuffix('.csv')}.csv")


def reference_cases(name):
    path = SHARED / "reference" / f"{name}.json"
    return {case["name"]: case for case in json.loads(path.read_text())} if path.exists() else {}


def answers(name):
    return pd.DataFrame(json.loads((SHARED / "reference/answers.json").read_text())[name]["values"])


def assert_agrees(name, ours):
    """`ours` has an `estimate`, and the columns that tell the answers apart."""
    theirs = answers(name).replace({"(s0)": "event-free"})
    theirs = theirs.astype({"at": float} if "at" in theirs else {})
    both = theirs.merge(ours, on=[c for c in theirs if c not in ("estimate", "se")])
    assert len(both) == len(theirs)
    assert ((both["estimate_x"] - both["estimate_y"]).abs() < both["se"]).all(), both


def reference_model(case):
    data = shared_data(case["data"])
    data = data.query(case["query"]) if case.get("query") else data
    return fs.Model(
        case["formula"], data, case["family"], link=case.get("link"), priors=case.get("priors")
    )


def fixed(formula, data, family, values, *, link=None, draws=1, seed=0):
    """A `Fit` whose parameters are held at these values."""
    return fs.prior_predictive(
        formula, data, family, link=link, priors=values, draws=draws, seed=seed
    )


def log_likelihood(formula, data, family, values):
    return fixed(formula, data, family, values).log_likelihood().to_numpy()[0, 0]


def best_draw(fit):
    """The parameters of the draw with the highest likelihood."""
    total = fit.log_likelihood().sum("row")
    return fit.idata.posterior.to_dataset().isel(total.argmax(["chain", "draw"]))


def names(model):
    return list(model.prior_predictive(draws=10).summary().index)


def design(formula, data, family="gaussian"):
    spec = fs.Model(formula, data, family)._spec
    term = spec.predictors[LOCATION].population
    return pd.DataFrame(spec.design.columns[term], columns=list(map(str, term.coefficients)))


def censored_study(rng, times, share=0.5):
    """Right-censor at exponential times, so that about `share` of the rows are censored."""
    ends = rng.exponential(size=len(times))
    ends *= np.quantile(times / ends, 1 - share)
    return pd.DataFrame({"t": np.minimum(times, ends), "event": times <= ends})


def assert_gradient_matches(likelihood, linear, step=1e-5):
    gradient = likelihood.values_and_gradients(linear)[1:]
    assert np.isfinite(gradient).all()
    for p in range(len(linear)):
        up, down = ([x + sign * step * (i == p) for i, x in enumerate(linear)] for sign in (1, -1))
        slope = (likelihood.values(up) - likelihood.values(down)) / (2 * step)
        assert_allclose(gradient[p], slope, rtol=1e-5, atol=1e-5)
