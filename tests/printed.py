"""Compares the output that a page shows with that of a fresh run, up to Monte Carlo error.

Seeded draws differ from one CPU to another, so the two are treated as independent runs. Their text
must be the same, and so must every number that describes the model or the data. Estimates may
differ by about five standard errors of the difference between two runs:

| Number | May differ by |
|---|---|
| `mean`, `median`, `estimate` | 6% of the row's interval: a quarter of a posterior sd |
| `sd`; `lower`, `upper` | 12%; 30% of the row's interval, as some posteriors have long tails |
| A predicted count | That or 1, whichever is more |
| `elpd`, `se`, `elpd_diff`, `se_diff` | 1, plus 0.4% of the row's elpd |
| Effective draws, R-hat, Pareto k | Anything: the verdict beside them must be the same |
| Stacking weights | Anything: between close models they range from 0 to 1 |
| Any other decimal | 0.08, plus 1%, plus 1 in its last digit for rounding |
"""

import itertools
import math
import re
from dataclasses import dataclass

SHARES_OF_INTERVAL = dict.fromkeys(["mean", "median", "estimate"], 0.06)
SHARES_OF_INTERVAL |= {"sd": 0.12, "lower": 0.3, "upper": 0.3}
SCORES = ["elpd", "se", "elpd_diff", "se_diff"]
UNSTABLE = ["ess_bulk", "ess_tail", "r_hat", "weight"]

WORD, DECIMAL = re.compile(r"\S+"), re.compile(r"-?\d+\.\d*")
DESCRIBES_MODEL = re.compile(r"(Formula|Family|Data|Knots|Groups|Draws): |.* ~ ")
LEFT_TO_CHANCE = [
    r"(?<=R-hat at most )[\d.]+",
    r"(?<=Pareto k is )-?[\d.]+",
    r"[\d,]+(?= effective draws)",
    # Which of two close models leads, and by how much, which the table above the verdict repeats
    r"'\w+' leads '\w+'(?= .* no clear winner)",
    r"by [\d.]+ \(se [\d.]+\)(?=, which is)",
    r"(within noise|too little to tell from noise)(?=: there is no clear winner)",
    # This prior in the beetle vignette lies at the threshold for a warning.
    r"\nThe prior for 'Intercept', normal\(150, 25\), conflicts with the data.*",
]


@dataclass
class Line:
    printed: str
    words: list[str]
    """With a # in place of each estimate."""
    estimates: list[tuple[float, float]]
    """Each with its tolerance."""
    is_ranked: bool = False

    def agrees_with(self, other):
        return self.words == other.words and all(
            abs(value - own) <= tolerance
            for (own, tolerance), (value, _) in zip(self.estimates, other.estimates, strict=True)
        )


def differences(shown, fresh):
    """The pairs of lines that disagree."""
    pairs = itertools.zip_longest(read(shown), read(fresh), fillvalue=Line("", ["(no line)"], []))
    return [(old.printed, new.printed) for old, new in pairs if not new.agrees_with(old)]


def read(output):
    for pattern in LEFT_TO_CHANCE:
        output = re.sub(pattern, "", output)
    lines, columns = [], {}
    for text in output.rstrip().splitlines():
        # pandas aligns each cell with the end of its column's name.
        words = {word.end(): word.group() for word in WORD.finditer(text)}
        if {"lower", "upper"} <= set(words.values()) or set(SCORES) <= set(words.values()):
            columns = words
            lines.append(read_prose(text))
        elif columns and columns.keys() <= words.keys():
            lines.append(read_row(text, words, columns))
        else:
            columns = {}
            lines.append(read_prose(text))
    # Close models may be ranked in either order.
    runs = itertools.groupby(lines, lambda line: line.is_ranked)
    return [
        line
        for is_ranked, run in runs
        for line in (sorted(run, key=lambda line: line.words) if is_ranked else run)
    ]


def read_prose(text):
    if DESCRIBES_MODEL.match(text):
        return Line(text, text.split(), [])
    estimates = []
    for number in DECIMAL.findall(text):
        value, last_digit = float(number), 10 ** -len(number.partition(".")[2])
        estimates.append((value, 0.08 + 0.01 * abs(value) + last_digit))
    return Line(text, DECIMAL.sub(" # ", text).split(), estimates)


def read_row(text, words, columns):
    estimated = {*SHARES_OF_INTERVAL, *SCORES, *UNSTABLE}
    row = {name: float(words[end]) for end, name in columns.items() if name in estimated}
    return Line(
        text,
        ["#" if columns.get(end) in row else word for end, word in words.items()],
        [(value, tolerance(name, row)) for name, value in row.items()],
        is_ranked="elpd" in row,
    )


def tolerance(column, row):
    if column in UNSTABLE:
        return math.inf
    if column in SCORES:
        return 1 + 0.004 * abs(row["elpd"])
    allowed = SHARES_OF_INTERVAL[column] * (row["upper"] - row["lower"])
    is_count = all(value.is_integer() for value in row.values())
    return max(allowed, 1) if is_count else allowed
