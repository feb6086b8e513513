"""ns() against R's splines::ns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import formulasurv as fs
from formulasurv.likelihood import LOCATION

DATA = pd.DataFrame({"x": [0.3, 1, 1, 2.5, 4, 4.5, 7, 9, 12, 20], "y": np.arange(10.0)})
# From predict(ns(...), c(-2, 3, 25)) in R.
FROM_R = {
    "ns(x, df=3)": [
        [0.26098056, -0.61230055, 0.35131999],
        [-0.17481920, 0.56736973, -0.32548796],
        [-0.67413732, 0.42778371, 1.24635361],
    ],
    "ns(x, knots=c(2, 8), Boundary.knots=c(1, 15))": [
        [0.31433275, -0.89809357, 0.58376082],
        [-0.09356272, 0.46209666, -0.29972180],
        [-1.74919094, 0.71197411, 2.03721683],
    ],
    "ns(x, 2)": [[-0.23489552, 0.13053432], [0.26333709, -0.13920436], [0.04744000, 1.39676818]],
    "ns(x, df=3, intercept=TRUE)": [
        [-0.74317215, 0.65900579, -0.36621760],
        [0.01583554, 0.50140043, -0.27149908],
        [-0.58371566, 0.37459341, 1.21496502],
    ],
    "ns(x)": [[-0.09360927], [0.10988914], [1.00528213]],
}


@pytest.mark.parametrize("term", FROM_R)
def test_columns_are_those_of_r_within_the_data_and_beyond(term):
    spec = fs.Model(f"y ~ 0 + {term}", DATA, "gaussian")._spec
    with pytest.warns(fs.FormulasurvWarning, match="fitted from 0.3 to 20"):
        columns = spec.predictors[LOCATION].population.columns(pd.DataFrame({"x": [-2, 3, 25]}))
    assert_allclose(columns, FROM_R[term], atol=1e-8)


@pytest.mark.parametrize(
    ("term", "says"),
    [
        ("ns(x, df=0)", "whole number, 1 or more"),
        ("ns(x, df=2.5)", "whole number"),
        ("ns(x, df=9)", "more distinct values"),
        ("ns(x, knots=25)", "strictly between 0.3 and 20"),
        ("ns(x * (x > 8), df=3)", "tied at one end"),
        ("ns(x, df=4, knots=5)", "these knots give df=2"),
        ("ns(x, Boundary.knots=1)", "two different numbers"),
        ("ns(x, df=2, Boundary.knots=c(30, 40))", "no value lies between"),
        ("ns(x, intercept='no')", "True or False"),
        ("ns(x, degree=2)", "takes df= or knots="),
        ("ns(df=3, x=x)", "variable first"),
    ],
)
def test_a_bad_call_is_refused(term, says):
    with pytest.raises(fs.FormulaError, match=says):
        fs.Model(f"y ~ {term}", DATA, "gaussian")
