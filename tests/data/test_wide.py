"""Lab sheets with several header rows, or with a row for each series."""

import io

import pandas as pd
import polars as pl
import pytest

import formulasurv as fs

NAMES = ["genotype", "sex", "vial"]
LONG = pd.DataFrame(
    {
        "day": [2, 4] * 4,
        "genotype": ["wt"] * 6 + ["mut"] * 2,
        "sex": list("FFFFMMFF"),
        "vial": [1, 1, 2, 2, 1, 1, 1, 1],
        "count": [0, 1, 2, 3, 4, 5, 6, 7],
    }
)
BODY = "2,0,2,4,6\n4,1,3,5,7\n"
SHEETS = {
    "name at the top": f"day,wt,,,mut\n,F,,M,F\n,1,2,1,1\n{BODY}",
    "name at the bottom": f",wt,wt ,wt,mut\n,F,F,M,F\nday,1,2,1,1\n{BODY},,,,\n",
    "rows are named": f"genotype,wt,,,mut\nsex,F,,M,F\n day,1,2,1,1\n{BODY}",
    "name has its own row": f"genotype,wt,,,mut\nsex,F,,M,F\nvial,1,2,1,1\nday,,,,\n{BODY}",
    "empty column": "day,wt,,,,mut\n,F,,M,,F\n,1,2,1,,1\n2,0,2,4,,6\n4,1,3,5,,7\n",
}
TOP = SHEETS["name at the top"]
ROWS = "genotype,sex,vial,{},{}\nwt,F,1,0,1\nwt,F,2,2,3\nwt,M,1,4,5\nmut,F,1,6,7\n"


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def assert_is_long(sheet):
    long = fs.from_wide(sheet, "day", series=NAMES)
    pd.testing.assert_frame_equal(long, LONG, check_dtype=False)


@pytest.mark.parametrize("name", SHEETS)
@pytest.mark.parametrize(
    "options", [{"header": [0, 1, 2]}, {"header": [0, 1, 2], "index_col": 0}, {"header": None}]
)
def test_several_header_rows(name, options):
    assert_is_long(read(SHEETS[name], **options))


@pytest.mark.parametrize(
    "times", ["2,4", "day 2,Day 4", "d2,d4", "2h,4 h", "X2,X4", "day_2,day_4", "day-2,day-4"]
)
@pytest.mark.parametrize("options", [{}, {"header": None}, {"index_col": [0, 1, 2]}])
def test_series_as_rows(times, options):
    assert_is_long(read(ROWS.format(*times.split(",")), **options))


def test_pivots_and_other_tables_come_back():
    rows = LONG.pivot_table("count", NAMES, "day", sort=False)
    for sheet in rows, rows.T, pl.from_pandas(read(ROWS.format(2, 4))):
        assert_is_long(sheet)
    assert_is_long(rows.reset_index().to_dict("list"))


def test_times_keep_their_decimals():
    sheet = {"dish": "a", "0": [0], "0.1 h": [1], "1,5 h": [None], "2.25h": [3]}
    assert fs.from_wide(sheet, "t", series="dish")["t"].tolist() == [0, 0.1, 2.25]


@pytest.mark.parametrize(
    ("sheet", "names", "says"),
    [
        (read(TOP), NAMES, r"1 header row, but series= has 3 names.*header=\[0, 1, 2\]"),
        (read(TOP, header=[0, 1, 2]), "vial", "3 header rows, but series= has 1 name"),
        (read(TOP, header=[0, 1]), NAMES[:2], "Counts need a 'day'.*If that row is a header"),
        (read(TOP, header=None), [*NAMES, "more"], "a row of counts was taken for a header"),
        (read(SHEETS["rows are named"]), NAMES, "'day' is among the sheet's cells"),
        (read(TOP.replace("day", ""), header=[0, 1, 2], index_col=0), NAMES, "rename_axis"),
        (read(TOP.replace("wt", ""), header=[0, 1, 2]), NAMES, "'F / 1' has no 'genotype'"),
        (read(TOP.replace("M", ""), header=None), NAMES, "more than one column named 'wt / F / 1'"),
        (read(TOP.replace("7", "x"), header=[0, 1, 2]), NAMES, "'mut / F / 1' must hold numbers"),
        (read(ROWS.format("12h", "2d")), NAMES, "'12h' and '2d' are worded differently"),
        (read(ROWS.format(2, 2)), NAMES, "'2' and '2.1' seem to be one time"),
        (read(ROWS.format("3 Jan", "5 Jan")), NAMES, "'3 Jan' is not a time"),
        (read(ROWS.format(2, 4)), NAMES[:2], "'vial' is not a time.*add it to series="),
        (read(ROWS.format(2, 4)), [*NAMES, "dose"], "'dose'"),
        (read(ROWS.format(2, 4).replace("wt,M", ",M")), NAMES, "need a 'genotype': see row 2"),
        (read(ROWS.format(2, 4).replace("M", "F")), NAMES, "Two rows have the same .*row 2"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause(sheet, names, says):
    with pytest.raises(fs.DataError, match=says):
        fs.from_wide(sheet, "day", series=names)


def test_blanks_that_may_be_zeros_get_a_warning():
    with pytest.warns(fs.FormulasurvWarning, match="empty cells and no zeros"):
        fs.from_wide({"day": [1, 2, 3, 4], "vial": [2, None, 5, 1]}, "day")


def test_a_blank_header_can_be_named_as_pandas_does():
    assert fs.from_wide(read(",a\n2,1\n"), "Unnamed: 0").to_numpy().tolist() == [[2, "a", 1]]


def test_a_row_of_totals_gets_a_warning():
    with pytest.warns(fs.FormulasurvWarning, match="'Total' was taken as a series"):
        fs.from_wide({"dish": ["a", "b", "Total"], "d2": [1, 2, 3]}, "day", series="dish")
