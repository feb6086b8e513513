# # How much pooling? By row and by group
#
# You have grouped data, and want to know whether a random effect improves your predictions. There
# are three ways to treat the groups. *Complete pooling* ignores them. *No pooling* estimates each
# separately, like a fixed factor. *Partial pooling* is a random effect: it estimates how alike the
# groups are, and shrinks them towards their mean by that much.
#
# Which is best depends on whether you want to predict another row from a known group, or a group
# that you have not seen. This page uses **simulated** counts, so that the truth is known: six
# counts at each of 40 sites.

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
# `compare_pooling` fits all three models and scores them by
# [cross-validation](../checking.md#which-model-predicts-best), in which a higher `elpd` is better.
# Leaving out one row barely separates partial pooling from none, since five other counts from the
# same site remain. Leaving out a whole site tests the prediction for a new site, averaged over the
# effects that it might have. A model with no pooling cannot predict a new site, so the second table
# omits it.

differ = fs.compare_pooling("count ~ 1 + (1|site)", survey(0.7), family="poisson", seed=1)
print(differ)

# Partial pooling shrinks the extreme sites towards the mean. It shrinks those with low counts most,
# because their own data say least.

differ.plot().savefig("figures/pooling_differ.png")

# ## When they do not
#
# Now all the sites have the same true mean. Partial pooling finds that they are alike, and does as
# well as complete pooling. No pooling does worse, because it mistakes noise for real differences.

alike = fs.compare_pooling("count ~ 1 + (1|site)", survey(0.0), family="poisson", seed=1)
print(alike)

# ## Trusting the scores and the model
#
# `loo` saves time by reweighting the draws of one fit (importance sampling), and
# [refits only where that is unreliable](../checking.md#when-loo-refits). `kfold` always refits,
# here once for each site. The two scores agree.

fit = differ.fits["partial"]
print(f"{fit.loo(by='site').elpd:.1f} by importance sampling")
print(f"{fit.kfold(40, by='site').elpd:.1f} by refitting")

# A score ranks models, but does not say whether any of them is adequate. For that,
# [`plot_pit`](../checking.md#each-observation-against-its-prediction) shows where each count falls
# in its prediction from the other counts. Under complete pooling the curve leaves its band: the
# predictions are too narrow, so too many counts fall in their tails.

ax = differ.fits["complete"].plot_pit(seed=1)
ax.figure.savefig("figures/pooling_pit.png")

# `sensitivity` makes the priors slightly stronger and weaker (power-scaling), and measures how far
# the estimates move. Both values under `prior` are well below the threshold of 0.05, so the data,
# not the priors, decide these estimates.

print(fit.sensitivity())

# [Calibration](../checking.md#is-the-computation-right) checks the computation itself. It simulates
# 100 studies from the prior, fits each, and tests whether the true values rank uniformly among the
# draws. The curves should stay inside their bands.

calibration = fit.model.calibrate(100, seed=1)
print(calibration)
calibration.plot().savefig("figures/pooling_calibration.png")
