# # Leaf discs: counts over time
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
# `trials(10)` makes the response binomial. The dark band is for the expected count, and the pale
# one for a count that one might see.

pooled = fs.fit("count | trials(10) ~ time", discs, seed=1)
pooled.plot_bands("time", seed=1).figure.savefig("figures/discs_pooled.png")

# ## A curve for each beaker
#
# `(time|beaker)` gives each beaker its own intercept and slope, drawn from a population in which
# the two may be correlated. Printing the model shows the priors.

model = fs.Model("count | trials(10) ~ time + (time|beaker)", discs)
print(model)

# Three beakers say little about their population, which is what makes most samplers diverge here.

correlated = model.fit(seed=1)
print(correlated)

# Each beaker's curve is known well. A new beaker's, between the dotted lines, is not.

correlated.plot_bands("time", by="beaker", seed=1).figure.savefig("figures/discs_beakers.png")

# The chains mix, and replicated counts are distributed as the real ones are.

correlated.plot_trace().savefig("figures/discs_trace.png")
correlated.plot_ppc_ecdf(seed=1).figure.savefig("figures/discs_ecdf.png")

# ## Predictions
#
# At 12 minutes: the expected count in beaker b2, a count in that beaker, and a count in a new one.

print(correlated.predict("mean", {"time": 12, "beaker": "b2"}))
print(correlated.predict("response", {"time": 12, "beaker": "b2"}, seed=1))
print(correlated.predict("response", {"time": 12}, groups="new", seed=1))

# ## A quicker approximation
#
# A variational fit is checked and corrected by importance sampling. It pays on large data; here it
# just agrees with NUTS.

approximate = model.fit(method="variational", seed=1)
medians = {"nuts": correlated.summary()["median"], "variational": approximate.summary()["median"]}
print(pd.DataFrame(medians).round(3))
print(approximate.diagnose())

# ## Which model predicts best?
#
# Two bars leave out the correlation, which three beakers cannot estimate anyway.

independent = fs.fit("count | trials(10) ~ time + (time||beaker)", discs, seed=1)
print(fs.compare({"pooled": pooled, "independent": independent, "correlated": correlated}))

# `compare_pooling` builds the complete-, no- and partial-pooling versions of one formula.

pooling = fs.compare_pooling("count | trials(10) ~ time + (time|beaker)", discs, seed=1)
print(pooling)
pooling.plot().savefig("figures/discs_pooling.png")

# All of these models take each minute's count as ten fresh discs, although it is the same ten all
# along. [Running totals](running_totals.md) shows what that costs, and the model that fits them.
