# # Beetles: times to an event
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
# Start with the disarmed beetles and a constant hazard. On the identity link the intercept is the
# mean time itself, so its prior is in minutes. Before fitting, see what data that prior expects.

disarmed = beetles.query("defence == 'disarm'")
priors = {"Intercept": "normal(150, 25)"}
model = fs.Model("t ~ 1", disarmed, family="exponential", link="identity", priors=priors)
prior = model.prior_predictive(seed=1)
prior.plot_ppc_ecdf(kind="overlay", seed=1).figure.savefig("figures/beetles_prior.png")
print(model.fit(seed=1))

# ## A mean for each trial
#
# `(1|trial)` lets the trials differ, by an amount that is itself estimated.

priors = {"Intercept": "normal(150, 50)", "1|trial_sigma": "normal(0, 10)"}
partial = fs.fit(
    "t ~ 1 + (1|trial)", disarmed, "exponential", link="identity", priors=priors, seed=1
)
print(partial)

# Divergent draws would show in orange in these two plots, and gather where the trouble is.

partial.plot_parallel().figure.savefig("figures/beetles_parallel.png")
partial.plot_pairs().savefig("figures/beetles_pairs.png")

# ## Does the model describe the data?
#
# Now take all the beetles, with the default log link and priors. The data's distribution should
# lie among those of the replicates. The difference plot shows best where it does not: an
# exponential expects more early deaths than there are.

exponential = fs.fit("t ~ defence + (1|trial)", beetles, family="exponential", seed=1)
exponential.plot_ppc_ecdf(seed=1).figure.savefig("figures/beetles_bands.png")
exponential.plot_ppc_ecdf(diff=True, seed=1).figure.savefig("figures/beetles_difference.png")

# A gamma distribution lets the hazard rise with time, and predicts better.

gamma = everything.fit(seed=1)
gamma.plot_ppc_ecdf(kind="overlay", seed=1).figure.savefig("figures/beetles_overlay.png")
print(fs.compare({"exponential": exponential, "gamma": gamma}))

# The effect of disarming, as a ratio of mean times, and the trials' own effects:

print(gamma.summary(ratios=True).loc[["defence[disarm]"], ["median", "lower", "upper", "ratio"]])
gamma.plot_groups().figure.savefig("figures/beetles_groups.png")

# ## How much pooling?

pooling = fs.compare_pooling("t ~ defence + (1|trial)", beetles, family="gamma", seed=1)
print(pooling)
