# # Beetles: times to an event
#
# You have times to an event from several trials, and want to choose a distribution for them and
# estimate a treatment's effect. This example also shows how to state your own priors.
#
# How long does a beetle survive among ants? Six trials each have five beetles, which either have
# their chemical defence or are disarmed. The design is that of Julian Wagner's "Recitation 8:
# Review of hierarchical modeling" (Caltech, 2018, CC-BY 4.0). **The times on this page are
# simulated.** For the real ones, run `python vignettes/beetles.py path/to/beetles.csv`.

import sys
from pathlib import Path

import pandas as pd

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
if len(sys.argv) > 1:
    beetles = pd.read_csv(sys.argv[1]).rename(columns={"time to death (min)": "t"})
else:
    beetles = fs.load_dataset("simulated_beetles")

everything = fs.Model("t ~ defence + (1|trial)", beetles, family="gamma")
everything.plot_data(hue="defence").savefig("figures/beetles_data.png")

# ## One mean for all trials
#
# Start with the disarmed beetles and an exponential model, which has a constant hazard. Under the
# identity link the intercept is the mean time itself, so its prior is in minutes: about 150, with a
# standard deviation of 25. Before fitting, make a prior predictive check: simulate data sets from
# the prior alone, and see whether they are plausible.

disarmed = beetles.query("defence == 'disarm'")
priors = {"Intercept": "normal(150, 25)"}
model = fs.Model("t ~ 1", disarmed, family="exponential", link="identity", priors=priors)
prior = model.prior_predictive(seed=1)
prior.plot_ppc_ecdf(kind="overlay", seed=1).figure.savefig("figures/beetles_prior.png")
print(model.fit(seed=1))

# ## A mean for each trial
#
# `(1|trial)` gives each trial its own mean. `1|trial_sigma`, the standard deviation of those means,
# is estimated too. It cannot be negative, so its normal prior is cut off at zero.

priors = {"Intercept": "normal(150, 50)", "1|trial_sigma": "normal(0, 10)"}
partial = fs.fit(
    "t ~ 1 + (1|trial)", disarmed, "exponential", link="identity", priors=priors, seed=1
)
print(partial)

# These two plots help when a fit warns of [divergences](../checking.md#did-sampling-work). The
# draws at which the sampler failed would show in orange, gathered at the parameter values that
# cause the trouble. This fit has none.

partial.plot_parallel().figure.savefig("figures/beetles_parallel.png")
partial.plot_pairs().savefig("figures/beetles_pairs.png")

# ## Does the model describe the data?
#
# Now take all the beetles, with the default log link and priors. A posterior predictive check
# simulates data sets (replicates) from the fit, and the real data's cumulative distribution should
# lie within the band of theirs. The second plot subtracts the replicates' median, which shows the
# misfit more clearly: the exponential model expects more early deaths than there are.

exponential = fs.fit("t ~ defence + (1|trial)", beetles, family="exponential", seed=1)
exponential.plot_ppc_ecdf(seed=1).figure.savefig("figures/beetles_bands.png")
exponential.plot_ppc_ecdf(diff=True, seed=1).figure.savefig("figures/beetles_difference.png")

# A gamma distribution lets the hazard rise with time. It also predicts left-out beetles better: its
# [cross-validation score](../checking.md#which-model-predicts-best), `elpd`, is higher by more than
# three standard errors.

gamma = everything.fit(seed=1)
gamma.plot_ppc_ecdf(kind="overlay", seed=1).figure.savefig("figures/beetles_overlay.png")
print(fs.compare({"exponential": exponential, "gamma": gamma}))

# The ratio of mean times says that disarmed beetles survive about half as long, though its interval
# includes 1. The plot shows each trial's own effect.

print(gamma.summary(ratios=True).loc[["defence[disarm]"], ["median", "lower", "upper", "ratio"]])
gamma.plot_groups().figure.savefig("figures/beetles_groups.png")

# ## How much pooling?
#
# Is the random effect worth having? `compare_pooling` scores it (partial pooling) against ignoring
# the trials (complete) and estimating each separately (none). Six trials are too few to tell.

pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, family="gamma", seed=1)
print(pooling)
