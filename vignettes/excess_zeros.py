# # Excess zeros: trap counts through the year
#
# You count insects in traps at several sites, all year round. Many traps are empty: some because
# few insects were about, and some because the trap failed. This example separates the two, and
# estimates the seasonal curve without assuming its shape.
#
# The data are simulated. Twelve sites are each trapped 30 times. Numbers peak in July, and are
# twice as high in woodland as in meadow. A trap fails on 10% of dry nights and half of wet ones.

from pathlib import Path

import numpy as np
import pandas as pd

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
rng = np.random.default_rng(1)
traps = pd.DataFrame({"site": np.repeat(range(12), 30), "day": rng.integers(1, 366, 360)})
traps["habitat"] = np.where(traps.site < 6, "meadow", "woodland")
traps["night"] = rng.choice(["dry", "wet"], 360, p=[0.6, 0.4])
season = 2.2 * np.exp(-(((traps.day - 200) / 70) ** 2))
mean = np.exp(0.3 + season + np.log(2) * (traps.site >= 6) + rng.normal(0, 0.3, 12)[traps.site])
works = rng.random(360) > np.where(traps.night == "wet", 0.5, 0.1)
traps["count"] = rng.negative_binomial(5, 5 / (5 + mean)) * works

# ## The model
#
# `s(day, ...)` is a [smooth curve](../formulas.md#smooth-curves), and `bs='cc'` makes December join
# up with January. The second formula gives the chance of an
# [extra zero](../families.md#extra-zeros-and-hurdles), as `ziformula` does in glmmTMB.

main = "count ~ habitat + s(day, bs='cc', period=365) + (1|site)"
inflated = fs.fit([main, "zi ~ night"], traps, "negativebinomial", seed=1)
print(inflated)

# These are the chances that a trap fails:

nights = {"night": ["dry", "wet"], "habitat": "meadow", "day": 200}
print(inflated.predict("zi", nights).round(2))

# ## The season
#
# The expected count includes the extra zeros, so it is that of the kind of night in the title.

bands = inflated.plot_bands("day", by="habitat", predictive=False)
bands.figure.savefig("figures/zeros_season.png")

# The coefficient of `habitat` compares working traps. `contrast` compares whole catches, averaged
# over the study's days and nights. Here the two agree, as habitat is not in the formula for `zi`.

print(inflated.contrast("mean", "habitat", ["meadow", "woodland"], scale="ratio").round(2))

# ## Are the extra zeros needed?
#
# A negative binomial can have many zeros by itself, so compare the model with a plain one. A hurdle
# model is a third choice. It takes every zero to come from the second formula, which therefore
# needs the season too.

plain = fs.fit(main + " + night", traps, "negativebinomial", seed=1)
hurdle = fs.fit(
    [main, "hu ~ night + s(day, bs='cc', period=365)"], traps, "negativebinomial", seed=1
)
print(fs.compare({"extra zeros": inflated, "plain": plain, "hurdle": hurdle}))

# Counts simulated from the zero-inflated model are distributed as the real ones are.

inflated.plot_ppc_ecdf(by="night", seed=1).figure.savefig("figures/zeros_ecdf.png")
