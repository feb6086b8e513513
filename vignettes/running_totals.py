# # Running totals: the leaf discs as event times
#
# A leaf disc that floats stays afloat, so each minute's count is a running total of the same ten
# discs. Germination, emergence and mortality assays all have this shape. A
# [binomial model](leaf_discs.md) sees 630 independent trials in these data, but there are only 30
# discs, and each tells one thing: the minute in which it rose.

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
discs = fs.load_dataset("leaf_discs")

# `cumulative(time, beaker)` says so. Time is now part of the response, and the family, Weibull by
# default, is the distribution of the time to float.

totals = fs.fit("count | trials(10) + cumulative(time, beaker) ~ 1 + (1|beaker)", discs, seed=1)
print(totals)

# ## Beside the binomial model
#
# The binomial model is too sure of each beaker's curve. So it also takes for a real difference
# between beakers what is only the luck of which ten discs each one got.

binomial = fs.fit("count | trials(10) ~ time + (1|beaker)", discs, seed=1)
figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, fit, title in zip(axes, [binomial, totals], ["binomial", "running totals"], strict=True):
    fit.plot_bands("time", by="beaker", predictive=False, seed=1, ax=ax).set_title(title)
figure.savefig("figures/totals_bands.png")

# Take the time by which half the discs float, with the beakers pooled. The binomial interval is
# less than half as wide as the data justify.

draws = fs.fit("count | trials(10) ~ time", discs, seed=1).idata.posterior
print("binomial:      ", np.quantile(-draws["Intercept"] / draws["time"], [0.025, 0.975]).round(1))
pooled = fs.fit("count | trials(10) + cumulative(time, beaker) ~ 1", discs, seed=1)
half = pooled.predict("quantile", {}, at=0.5)
print("running totals:", half[["lower", "upper"]].to_numpy()[0].round(1))

# ## Checking and predicting
#
# Each replicate is inspected at the same minutes as its beaker was.

totals.plot_ppc_ecdf(seed=1).figure.savefig("figures/totals_ecdf.png")

# The expected running total in a new beaker:

print(totals.predict("count", {}, at=[5, 10, 15], groups="new", seed=1))

# Where some seeds never germinate, add a second formula, `"cure ~ 1"`, for their share.
