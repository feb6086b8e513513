# # Running totals: the leaf discs as event times
#
# You count the same individuals again and again, and record how many have had the event so far.
# Germination, emergence and mortality assays all give such running totals. This example fits them
# as event times, and shows why a binomial model is overconfident.
#
# In the [leaf-disc experiment](leaf_discs.md), a disc that floats stays afloat, so each minute's
# count is a running total of the same ten discs. A binomial model treats these data as 630
# independent trials. But there are only 30 discs, and each gives one observation: the minute in
# which it rose.

from pathlib import Path

import matplotlib.pyplot as plt

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
discs = fs.load_dataset("leaf_discs")

# `cumulative(time, beaker)` declares that the counts are running totals over `time` within each
# beaker. Each disc's time is then interval-censored between two inspections. So time is now part of
# the response, not a predictor, and the family (Weibull by default) is the distribution of the time
# to float.

totals = fs.fit("count | trials(10) + cumulative(time, beaker) ~ 1 + (1|beaker)", discs, seed=1)
print(totals)

# ## Beside the binomial model
#
# The binomial model's bands are too narrow, because it counts each disc many times. For the same
# reason it finds differences between the beakers, where the data show no more than the luck of
# which ten discs each one got.

binomial = fs.fit("count | trials(10) ~ time + (1|beaker)", discs, seed=1)
figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, fit, title in zip(axes, [binomial, totals], ["binomial", "running totals"], strict=True):
    fit.plot_bands("time", by="beaker", predictive=False, seed=1, ax=ax).set_title(title)
figure.savefig("figures/totals_bands.png")

# To put a number on that, ignore the beakers and estimate the time by which half the discs float.
# The binomial model's 95% interval is less than half as wide as the data justify.

pooled = {
    "binomial:      ": "count | trials(10) ~ time",
    "running totals:": "count | trials(10) + cumulative(time, beaker) ~ 1",
}
for name, formula in pooled.items():
    half = fs.fit(formula, discs, seed=1).predict("effective_dose", {}, along="time", at=0.5)
    print(name, half[["lower", "upper"]].to_numpy()[0].round(1))

# ## Checking and predicting
#
# This [check](../checking.md#does-the-model-describe-the-data) compares the data with experiments
# simulated from the fit. Each simulated beaker is inspected at the same minutes as the real one.

totals.plot_ppc_ecdf(seed=1).figure.savefig("figures/totals_ecdf.png")

# This is the expected running total in a new beaker, at 5, 10 and 15 minutes. The model has no
# predictors, so the new data are an empty dict.

print(totals.predict("count", {}, at=[5, 10, 15], groups="new", seed=1))

# If some individuals never have the event, such as seeds that never germinate, add a
# [second formula](../formulas.md#further-formulas), `"cure ~ 1"`, to estimate their share.
