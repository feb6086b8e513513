# # Dose-response: an LC50 from replicate tanks
#
# You expose tanks of animals to a series of concentrations, and count the dead. You want the
# concentration that kills half of them (the LC50), and to know how much more toxic one substance is
# than another. Some animals die in the control tanks too, and tanks differ by more than chance.
#
# The data are simulated. Two toxicants have true LC50s of 4 and 10 mg/l, 8% of animals die without
# any toxicant, and each concentration has four tanks of 20.

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
rng = np.random.default_rng(1)
design = {"toxicant": ["A", "B"], "conc": [0, 1, 2, 4, 8, 16, 32], "replicate": range(4)}
tanks = pd.MultiIndex.from_product(design.values(), names=design).to_frame(index=False)
tanks["tank"] = tanks.index
odds = (tanks.conc / tanks.toxicant.map({"A": 4, "B": 10})) ** 2 * rng.lognormal(0, 0.5, len(tanks))
tanks["dead"] = rng.binomial(20, 0.08 + 0.92 * odds / (1 + odds))

# ## The model
#
# The curve is logistic in `log(conc)`, and `(1|tank)` lets tanks differ. Keep the controls in the
# data: a concentration of 0 is the [end of the curve](../formulas.md#dose-response-curves).
# `"floor ~ 1"` estimates the mortality there, which takes the place of correcting the counts by
# Abbott's formula.

curve = "dead | trials(20) ~ toxicant + log(conc) + (1|tank)"
fit = fs.fit([curve, "floor ~ 1"], tanks, seed=1)
print(fit)

# The floor's coefficient is on the logit scale. As a probability it is:

print(fit.predict("floor", {"toxicant": "A", "conc": 0}).round(3))

# ## LC10 and LC50
#
# An [effective dose](../predicting.md#effective-doses) is measured from the floor, so the LC50
# kills half of those that would otherwise have lived. These rows name no tank, so the results are
# for the curve averaged over all tanks.

toxicants = {"toxicant": ["A", "B"]}
print(fit.predict("effective_dose", toxicants, along="conc", at=[0.1, 0.5]).round(2))

# The ratio of two LC50s is the relative potency. It takes this many times as much of B as of A:

print(fit.contrast("effective_dose", "toxicant", ["A", "B"], along="conc", scale="ratio").round(2))

# ## The curves
#
# Any table from `predict` can be drawn. This axis is logarithmic except near 0, to show the
# controls.

figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
grid = np.append(np.linspace(0, 0.9, 10), np.geomspace(1, 32, 50))
for toxicant, own in tanks.groupby("toxicant"):
    band = fit.predict("probability", {"toxicant": toxicant, "conc": grid})
    (line,) = ax.plot(band.conc, band.estimate, label=toxicant)
    ax.fill_between(band.conc, band.lower, band.upper, color=line.get_color(), alpha=0.25, lw=0)
    ax.plot(own.conc, own.dead / 20, ".", color=line.get_color())
ax.set_xscale("symlog", linthresh=1, linscale=0.3)
ax.set_xticks(design["conc"], design["conc"])
ax.set(xlabel="concentration, mg/l", ylabel="share dead", xlim=(-0.15, 36))
ax.minorticks_off()
ax.legend(title="toxicant")
figure.savefig("figures/dose_curves.png")

# ## Are the curves parallel?
#
# One relative potency describes every level of mortality only if the toxicants share a slope. To
# check, compare the model with one that has a slope for each. Each tank has an effect of its own,
# so leave out tanks, not rows.

crossed = fs.fit([curve.replace("+ log", "* log"), "floor ~ 1"], tanks, seed=1)
print(fs.compare({"parallel": fit, "own slopes": crossed}, by="tank"))
