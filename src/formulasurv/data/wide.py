"""Lab sheets, with a column for each series or a column for each time."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from formulasurv.data import frames, headers
from formulasurv.data.expressions import as_numbers
from formulasurv.data.sources import from_columns
from formulasurv.data.spelling import loose_form, normal_form
from formulasurv.errors import DataError, counted, listing, warn
from formulasurv.helpers.arrays import Floats, Ints

_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_Parts = tuple[pd.Series, pd.DataFrame, Floats]
"""The times, the labels of the series, and the counts as (series, times)."""


def from_wide(
    data: frames.Data, time: str, *, series: str | Sequence[str] = "series", count: str = "count"
) -> pd.DataFrame:
    """Reshape a lab sheet, so that it has a row for each count.

    The sheet may have a column for each series, such as a dish, under one header row or several.
    Or it may have a row for each series, and a column for each time.

    Parameters
    ----------
    data
        A pandas or polars data frame, or a dict of columns. Read a sheet that has three header rows
        with `header=[0, 1, 2]` or `header=None`. A blank cell in those rows is taken as merged with
        the one to its left.
    time
        The name of the column of times, which may be in any header row, or be the index's. If the
        series are rows, a name for the new column. Its times then come from headers such as `2`,
        `"day 2"` or `"24h"`.
    series
        Names for the new columns that say which series each count is from: one for each header row,
        from the top. If the series are rows, the names of all the columns that do not hold counts.
    count
        A name for the new column of counts.

    Returns
    -------
    pandas.DataFrame
        Those columns, running through each series in turn. An empty cell is taken as a missed
        inspection, and gets no row. If it means that there were no events, fill it with 0 first.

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

    With two header rows:

    >>> import io
    >>> import pandas as pd
    >>> lines = [",wild,,mutant", "day,F,M,F", "10,0,1,4", "20,3,5,9"]
    >>> sheet = pd.read_csv(io.StringIO("\\n".join(lines)), header=[0, 1])
    >>> fs.from_wide(sheet, "day", series=["genotype", "sex"], count="dead")
       day genotype sex  dead
    0   10     wild   F     0
    1   20     wild   F     3
    2   10     wild   M     1
    3   20     wild   M     5
    4   10   mutant   F     4
    5   20   mutant   F     9

    With a row for each series:

    >>> sheet = {"dish": ["a", "b"], "sown": [20, 25], "24h": [1, 0], "48h": [6, 7]}
    >>> fs.from_wide(sheet, "hours", series=["dish", "sown"])
       hours dish  sown  count
    0     24    a    20      1
    1     48    a    20      6
    2     24    b    25      0
    3     48    b    25      7
    """
    names = [series] if isinstance(series, str) else list(series)
    if not names or len({time, *names, count}) < len(names) + 2:
        raise ValueError(
            f"time, series and count need different names, not {(time, series, count)}."
        )
    sheet = _with_header(_as_sheet(data), time, names)
    known = _forms([*sheet.columns, *sheet.index.names])
    has_times = normal_form(time) in known | _forms(sheet.iloc[:, :1].to_numpy().ravel())
    if not has_times and sheet.columns.nlevels == 1 and known & _forms(names):
        times, labels, counts = _series_as_rows(sheet, names)
    else:
        times, labels, counts = _series_as_columns(sheet, time, names)
    which, when = np.nonzero(~np.isnan(counts))
    if not len(which):
        raise DataError(f"The sheet has no counts beside its {time!r} column.")
    values = counts[which, when]
    _warn_of_summaries(labels)
    _warn_of_blank_zeros(counts[:, times.notna().to_numpy()], values, which)
    columns = {name: labels[name].iloc[which].array for name in names}
    whole = values.astype("int64") if (values % 1 == 0).all() else values
    return pd.DataFrame({time: times.iloc[when].array, **columns, count: whole})


def _forms(labels: Iterable[object]) -> set[str]:
    return {normal_form(label) for label in labels if label is not None}


def _as_sheet(data: frames.Data) -> pd.DataFrame:
    """Unlike `as_frame`, it keeps header rows apart."""
    # Every column is needed, so none of a dict's may be left out for having other rows.
    sheet = from_columns(data, data.keys()) if isinstance(data, Mapping) else data
    frame = frames.as_frame(sheet)
    return frame.set_axis(sheet.columns, axis=1) if isinstance(sheet, pd.DataFrame) else frame


def _with_header(sheet: pd.DataFrame, time: str, names: list[str]) -> pd.DataFrame:
    """If it was read with header=None, its first rows become the header."""
    is_numbered = list(sheet.columns) == list(range(sheet.shape[1]))
    if not is_numbered or _forms([time, *names]) & _forms([*sheet.columns, *sheet.index.names]):
        return sheet
    sheet = sheet.dropna(how="all")
    top = _forms(sheet[:1].to_numpy().ravel())
    depth = 1 if _forms(names) <= top and normal_form(time) not in top else len(names)
    if len(sheet) <= depth:
        raise DataError(f"The sheet has no counts below its {counted(depth, 'header row')}.")
    rows = [[headers.label_of(cell) or "" for cell in row] for row in sheet.to_numpy()[:depth]]
    columns = pd.MultiIndex.from_arrays(rows) if depth > 1 else rows[0]
    return sheet.iloc[depth:].apply(headers.numbers_if_all).set_axis(columns, axis=1)


def _series_as_columns(sheet: pd.DataFrame, time: str, names: list[str]) -> _Parts:
    times, sheet = _split_off_times(sheet, time)
    if (depth := sheet.columns.nlevels) != len(names):
        raise DataError(
            f"The sheet was read with {counted(depth, 'header row')}, but series= has "
            f"{counted(len(names), 'name')}. Give a name for each header row, and read them all, "
            f"as with header={list(range(max(depth, len(names))))}."
        )
    if depth == 1:
        labels = pd.DataFrame({names[0]: [str(header).strip() for header in sheet.columns]})
    else:
        labels = headers.unmerged(headers.header_cells(sheet.columns)).set_axis(names, axis=1)
    titles = [" / ".join(filter(None, own)) for own in labels.to_numpy()]
    counts = _counts(sheet, titles)
    is_counted = ~np.isnan(counts)
    undated = times.isna().to_numpy() & is_counted.any(axis=0)
    advice = "Fill it in, or drop a row of totals."
    if undated[:1].any():
        advice += " If that row is a header, read it as one with header=, and name it in series=."
    frames.refuse_rows(undated, sheet, f"Counts need a {time!r}", advice)
    used = np.flatnonzero(is_counted.any(axis=1))
    labels = labels.iloc[used]
    for position, name in np.argwhere(labels.isna().to_numpy())[:1]:
        raise DataError(
            f"The column {titles[used[position]]!r} has no {names[name]!r}, nor has any to its "
            "left. Fill in that header cell, or drop the column if it holds no counts."
        )
    for position in used[labels.duplicated()][:1]:
        raise DataError(
            f"The sheet has more than one column named {titles[position]!r}. Give each series "
            "labels of its own, and drop any column of totals."
        )
    return times, labels.apply(headers.numbers_if_all) if depth > 1 else labels, counts[used]


def _split_off_times(sheet: pd.DataFrame, time: str) -> tuple[pd.Series, pd.DataFrame]:
    """The times, and the other columns."""
    cells, wanted = headers.header_cells(sheet.columns), normal_form(time)
    found = [
        i for i, own in enumerate(cells.to_numpy()) if wanted in _forms([*own, sheet.columns[i]])
    ]
    if not found and wanted in _forms(sheet.index.names):
        level = list(map(normal_form, sheet.index.names)).index(wanted)
        return _tidy(sheet.index.get_level_values(level)), sheet
    # With index_col=0, pandas takes the first column's header cells for the header rows' names.
    if not found and cells.shape[1] > 1 and wanted in _forms(sheet.columns.names):
        return _tidy(sheet.index.get_level_values(0)), sheet
    first_row = [headers.label_of(cell) for cell in sheet.iloc[0]]
    if not found and _forms(first_row) == {wanted}:  # the name has a row to itself
        found = [i for i, label in enumerate(first_row) if label]
        sheet = sheet.iloc[1:].apply(headers.numbers_if_all)
    if not found:
        _refuse_missing_times(sheet, cells, time)
    if len(found) > 1:
        raise DataError(f"The data have more than one column named {time!r}. Rename one.")
    if (pd.to_numeric(cells.iloc[found[0]], errors="coerce").notna()).any() and cells.shape[1] > 1:
        raise DataError(
            f"The header of {time!r} holds a number, so a row of counts was taken for a header "
            "row. Read only the header rows as such, and give series= a name for each. If "
            "the headers are the times, read only their row."
        )
    return _tidy(sheet.iloc[:, found[0]]), sheet.iloc[:, np.arange(len(cells)) != found[0]]


def _refuse_missing_times(sheet: pd.DataFrame, cells: pd.DataFrame, time: str) -> None:
    if normal_form(time) in _forms(sheet.to_numpy().ravel()):
        raise DataError(
            f"{time!r} is among the sheet's cells, below its header. Read all its header rows, as "
            "with header=[0, 1, 2], and give series= a name for each. Skip a title with skiprows=."
        )
    labels = pd.Index(cells.to_numpy().ravel()).dropna().unique()
    try:
        frames.select(pd.DataFrame(columns=labels), [time])
    except DataError as unknown_column:
        raise DataError(
            f"{unknown_column} If the times are the index, name it with rename_axis({time!r}). If "
            "they are the headers, read only that row, and name the other columns in series=."
        ) from None


def _series_as_rows(sheet: pd.DataFrame, names: list[str]) -> _Parts:
    in_index = _forms(names) & (_forms(sheet.index.names) - _forms(sheet.columns))
    levels = [name for name in sheet.index.names if normal_form(name) in in_index]
    sheet = frames.as_frame(sheet.reset_index(levels) if levels else sheet, names)
    labels = frames.select(sheet, names)
    others = sheet.drop(columns=names)
    others = others.loc[:, others.notna().any().to_numpy()]
    for header in others.columns[others.columns.duplicated()][:1]:
        raise DataError(f"The data have more than one column named {header!r}. Rename one.")
    titles = [headers.label_of(header) or "" for header in others.columns]
    times, counts = headers.times_in(titles), _counts(others, titles).T
    is_used = ~np.isnan(counts).all(axis=1)
    labels = labels[is_used]
    advice = "Fill it in, with ffill() if cells were merged; or drop a row of totals."
    for name, column in labels.items():
        frames.refuse_rows(column.isna().to_numpy(), labels, f"Counts need a {name!r}", advice)
    problem = f"Two rows have the same {listing(names)}"
    advice = "Add a column that tells their series apart, and name it in series=."
    frames.refuse_rows(labels.duplicated().to_numpy(), labels, problem, advice)
    return times, labels, counts[is_used]


def _tidy(values: pd.Series | pd.Index) -> pd.Series:
    return frames.select(pd.DataFrame({"values": values}), ["values"])["values"]


def _counts(sheet: pd.DataFrame, titles: list[str]) -> Floats:
    """As (columns, rows). The `titles` are for messages, and need not differ."""
    places = list(map(str, range(len(titles))))
    tidy = frames.select(sheet.set_axis(places, axis=1), places)
    counts = [as_numbers(tidy[place], title) for place, title in zip(places, titles, strict=True)]
    return np.reshape(counts, (len(titles), len(sheet)))


def _warn_of_summaries(labels: pd.DataFrame) -> None:
    if found := {label for label in labels.to_numpy().ravel() if loose_form(label) in _SUMMARIES}:
        warn(
            f"{listing(sorted(found))} was taken as a series. If it sums up the others, drop it, "
            "or they will be counted twice."
        )


def _warn_of_blank_zeros(counts: Floats, values: Floats, series: Ints) -> None:
    """Counts that fall are no running totals, and if none is 0, the blanks may stand for it."""
    steps = np.diff(values)[np.diff(series) == 0]
    if np.isnan(counts).any() and values.all() and (steps < 0).any():
        warn(
            "The sheet has empty cells and no zeros. Each empty cell was taken as a missed "
            "inspection. If it means that there were no events, fill the counts with 0 first."
        )
