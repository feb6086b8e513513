# # Leaf discs: counts over time
#
# You have counts out of a known total, from a few groups, and want a curve for each group and for a
# new one. This example fits a binomial mixed model, checks it, and compares it with simpler ones.
# [Getting started](../index.md#read-the-output) explains the columns of its output.
#
# Discs cut from a leaf sink in water, and rise again as photosynthesis fills them with oxygen.
# Three beakers each hold ten discs, and those afloat are counted every minute. The data are from
# Todd Pocuca's "Modelling Floating Leaf Discs" (MIT licence).

from pathlib import Path

import pandas as pd

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
discs = fs.load_dataset("leaf_discs")

# ## One curve for all beakers
#
# Start with a logistic regression that ignores the beakers. `trials(10)` makes the response
# binomial, out of ten. The dark band is the 95% interval for the expected count, and the pale one
# is the range in which a single count should fall.

pooled = fs.fit("count | trials(10) ~ time", discs, seed=1)
pooled.plot_bands("time", seed=1).figure.savefig("figures/discs_pooled.png")

# ## A curve for each beaker
#
# As in lme4, `(time|beaker)` gives each beaker a random intercept and slope, which may be
# correlated. Printing the model shows its [default priors](../priors.md#defaults). `lkj(2)`, the
# prior for the correlation, mildly favours values near 0.

model = fs.Model("count | trials(10) ~ time + (time|beaker)", discs)
print(model)

# Three beakers say little about how much beakers vary, so the two standard deviations and the
# correlation have wide intervals. That also makes the model hard to sample: most samplers report
# [divergences](../checking.md#did-sampling-work) on it. The last line shows that this fit has none.

correlated = model.fit(seed=1)
print(correlated)

# The curves of these three beakers are well determined. The curve of a new beaker, which would lie
# between the dotted lines, is much less certain.

correlated.plot_bands("time", by="beaker", seed=1).figure.savefig("figures/discs_beakers.png")

# Two checks follow. In the trace plot the four chains overlap, as they should, with no drift. The
# second plot is a [posterior predictive check](../checking.md#does-the-model-describe-the-data):
# counts simulated from the fit are distributed as the real ones are.

correlated.plot_trace().savefig("figures/discs_trace.png")
correlated.plot_ppc_ecdf(seed=1).figure.savefig("figures/discs_ecdf.png")

# ## Predictions
#
# Here are three predictions at 12 minutes, each less certain than the one before: the expected
# count in beaker b2, a single count in that beaker, and a single count in a new beaker.

print(correlated.predict("mean", {"time": 12, "beaker": "b2"}))
print(correlated.predict("response", {"time": 12, "beaker": "b2"}, seed=1))
print(correlated.predict("response", {"time": 12}, groups="new", seed=1))

# The assay's usual result is the ET50, the time by which half the discs float. It is the
# [effective dose](../predicting.md#effective-doses) along `time`. Here it is for each beaker, and
# then for a new one.

beakers = {"beaker": ["b1", "b2", "b3"]}
print(correlated.predict("effective_dose", beakers, along="time", at=0.5).round(1))
print(correlated.predict("effective_dose", {}, along="time", at=0.5, groups="new", seed=1).round(1))

# ## A quicker approximation
#
# A [variational fit](../checking.md#variational-fits) approximates the posterior instead of
# sampling it, and then checks and corrects the approximation. A Pareto k of at most 0.7 means that
# the correction can be trusted. The method saves time on large data. Here it simply agrees with the
# default sampler, NUTS.

approximate = model.fit(method="variational", seed=1)
medians = {"nuts": correlated.summary()["median"], "variational": approximate.summary()["median"]}
print(pd.DataFrame(medians).round(3))
print(approximate.diagnose())

# ## Which model predicts best?
#
# As in lme4, `||` leaves out the correlation, which three beakers cannot estimate anyway. `compare`
# scores each model by [leave-one-out cross-validation](../checking.md#which-model-predicts-best). A
# higher `elpd` is better, but judge each difference, `elpd_diff`, against its standard error,
# `se_diff`.

independent = fs.fit("count | trials(10) ~ time + (time||beaker)", discs, seed=1)
print(fs.compare({"pooled": pooled, "independent": independent, "correlated": correlated}))

# `compare_pooling` fits and scores three versions of one formula: one curve for all beakers
# (complete pooling), a separate curve for each (no pooling), and random effects (partial pooling).

pooling = fs.compare_pooling("count | trials(10) ~ time + (time|beaker)", discs, seed=1)
print(pooling)
pooling.plot().savefig("figures/discs_pooling.png")

# All these models treat each minute's count as coming from ten fresh discs, although the same ten
# are counted every time. [Running totals](running_totals.md) shows how that makes the intervals too
# narrow, and fits a model that allows for it.
