# # How much pooling? By row and by group
#
# Complete pooling takes all groups as one. No pooling takes them as unrelated. Partial pooling
# learns how alike they are. Which predicts best depends on what is to be predicted: another row of
# a known group, or a group not yet seen. This page uses **simulated** counts, so that the truth is
# known: six counts at each of 40 sites.

from pathlib import Path

import numpy as np
import pandas as pd

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)


def survey(spread):
    rng = np.random.default_rng(1)
    site = np.repeat(np.arange(40), 6)
    mean = np.exp(1.5 + spread * rng.normal(size=40))[site]
    return pd.DataFrame({"site": site, "count": rng.poisson(mean)})


# ## When the sites differ
#
# Leaving out a row barely tells partial pooling from none, since five other counts of the same
# site remain. Leaving out a whole site asks about a new one, whose effect is integrated out. A
# model without pooling has nothing to say about a new site, so that table has no row for it.

differ = fs.compare_pooling("count ~ 1 + (1|site)", survey(0.7), family="poisson", seed=1)
print(differ)

# Partial pooling draws the extreme sites in, most of all those with few events.

differ.plot().savefig("figures/pooling_differ.png")

# ## When they do not
#
# Partial pooling finds that the sites are alike, and does as well as complete pooling. No pooling
# mistakes noise for differences.

alike = fs.compare_pooling("count ~ 1 + (1|site)", survey(0.0), family="poisson", seed=1)
print(alike)

# ## Trusting the scores and the model
#
# `loo(by=)` makes no refits unless a Pareto k is high. `kfold` always refits, and agrees.

fit = differ.fits["partial"]
print(f"{fit.loo(by='site').elpd:.1f} by importance sampling")
print(f"{fit.kfold(40, by='site').elpd:.1f} by refitting")

# A score only ranks models. LOO-PIT shows whether one is adequate: the pooled model's predictions
# are too narrow, so too many counts fall in their tails.

ax = differ.fits["complete"].plot_pit(seed=1)
ax.figure.savefig("figures/pooling_pit.png")

# Power-scaling shows that the data, not the priors, decide these estimates.

print(fit.sensitivity())

# Calibration checks the computation itself, on data simulated from the prior.

calibration = fit.model.calibrate(100, seed=1)
print(calibration)
calibration.plot().savefig("figures/pooling_calibration.png")
