"""Lab sheets, with a column for each series."""

from collections.abc import Mapping

import pandas as pd

from formulasurv.data import frames
from formulasurv.data.expressions import as_numbers
from formulasurv.data.spelling import normal_form
from formulasurv.errors import DataError


def from_wide(
    data: frames.Data, time: str, *, series: str = "series", count: str = "count"
) -> pd.DataFrame:
    """Reshape a lab sheet with a column for each dish, so that it has a row for each count.

    Parameters
    ----------
    data
        A pandas or polars data frame, or a dict of columns. It has a column of times, and every
        other column holds the counts of one series, such as a dish.
    time
        The name of the column of times.
    series
        A name for the new column that says which series each count is from.
    count
        A name for the new column of counts.

    Returns
    -------
    pandas.DataFrame
        Those three columns, running through each series in turn. An empty cell is taken as a missed
        inspection, and gets no row.

    Examples
    --------
    >>> import formulasurv as fs
    >>> sheet = {"day": [2, 4, 6], "dish 1": [1, 6, 9], "dish 2": [0, None, 7]}
    >>> seeds = fs.from_wide(sheet, "day", series="dish")
    >>> seeds
       day    dish  count
    0    2  dish 1      1
    1    4  dish 1      6
    2    6  dish 1      9
    3    2  dish 2      0
    4    6  dish 2      7
    >>> model = fs.Model("count | trials(10) + cumulative(day, dish) ~ 1", seeds)
    """
    if len({time, series, count}) < 3:
        raise ValueError(
            f"time, series and count need different names, not {(time, series, count)}."
        )
    # Every column is needed, so none of a dict's may be left out for having other rows.
    keys = list(data) if isinstance(data, Mapping) else []
    others = [str(key) for key in keys if normal_form(key) != normal_form(time)]
    sheet = frames.as_frame(data, [time, *others])
    sheet = frames.select(sheet, [time, *sheet.columns])
    counts = pd.DataFrame(
        {name: as_numbers(column, name) for name, column in sheet.items() if name != time}
    )
    if not counts.notna().any(axis=None):
        raise DataError(f"The sheet has no counts beside its {time!r} column.")
    undated = sheet[time].isna().to_numpy() & counts.notna().any(axis=1).to_numpy()
    frames.refuse_rows(
        undated, sheet, f"Counts need a {time!r}", "Fill it in, or drop a row of totals."
    )
    cells = counts.rename(columns=str.strip).unstack().dropna()
    names, rows = cells.index.get_level_values(0), cells.index.get_level_values(1)
    values = cells.to_numpy()
    whole = values.astype("int64") if (values % 1 == 0).all() else values
    return pd.DataFrame({time: sheet[time].iloc[rows].array, series: names, count: whole})
