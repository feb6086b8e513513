# # Frailty: censored times that come in pairs
#
# You have more than one censored time from each patient, and want hazard ratios and predictions
# that allow for differences between patients.
#
# Each of 38 dialysis patients had a catheter inserted twice. The time is the number of days to an
# infection, and is censored if the catheter came out for another reason. The data are McGilchrist
# and Aisbett's (1991), from R's survival package.

from pathlib import Path

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
kidney = fs.load_dataset("kidney")

# `(1|id)` is the frailty, a random intercept for each patient: some are more prone to infection
# than their age and sex explain. In the [output](../index.md#read-the-output), check the numbers of
# events and censored rows, since a reversed status column is easy to miss.

fit = fs.fit("Surv(time, status) ~ age + sex + (1|id)", kidney, seed=1)
print(fit)

# The coefficients are logs of time ratios: men's times to infection are about a quarter of women's.
# A Weibull model also has hazard ratios. Both kinds are conditional, which means that they compare
# patients with the same frailty.

for kind in ["time", "hazard"]:
    print(fit.summary(ratios=kind).loc[["age", "sex[male]"], ["median", "lower", "upper", "ratio"]])

# ## Curves
#
# Each sex's fitted curve is averaged over the ages of its patients, and over the distribution of
# frailties. This population hazard falls with time, although each patient's own hazard hardly
# changes (`shape` is near 1). The frailest patients are infected first, which leaves the hardier
# ones at risk.

fit.plot_survival(by="sex").figure.savefig("figures/kidney_survival.png")
fit.plot_hazard(by="sex").figure.savefig("figures/kidney_hazard.png")

# To [check the model](../checking.md#does-the-model-describe-the-data), compare the data with data
# sets simulated from the fit. These are censored as the real data were, so the data's curve should
# lie within their band.

fit.plot_ppc_ecdf(by="sex", seed=1).savefig("figures/kidney_ecdf.png")

# The patients' own effects show that number 21, with unusually long times, accounts for much of the
# variation between patients.

fit.plot_groups().figure.savefig("figures/kidney_groups.png")

# ## A new patient
#
# If the new rows have no `id`, predictions are averaged over the population of patients. These
# three give the chance of no infection by days 30 and 180, the median time to infection, and the
# mean number of infection-free days in the first year (the restricted mean survival time, or RMST).

new = {"age": 45, "sex": ["female", "male"]}
print(fit.predict("survival", new, at=[30, 180]))
print(fit.predict("quantile", new, at=0.5))
print(fit.predict("rmst", new, at=365))

# ## The catheters that came out early
#
# A censored catheter is known to have lasted until its own `time`. `given="time"` uses that, to
# give the chance that it would have stayed free of infection to day 365. The table keeps the index
# of the rows in `kidney`.

print(fit.predict("survival", kidney.query("status == 0").head(), at=365, given="time"))
