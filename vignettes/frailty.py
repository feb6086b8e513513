# # Frailty: censored times that come in pairs
#
# Each of 38 dialysis patients had a catheter inserted twice. The time is the number of days to an
# infection, and is censored if the catheter came out for another reason. The data are McGilchrist
# and Aisbett's (1991), from R's survival package.

from pathlib import Path

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
kidney = fs.load_dataset("kidney")

# `(1|id)` is the frailty: some patients are more prone to infection than their age and sex
# explain. Check the counts of events and censored rows, since a reversed status column is easy to
# miss.

fit = fs.fit("Surv(time, status) ~ age + sex + (1|id)", kidney, seed=1)
print(fit)

# Coefficients are logs of time ratios. A Weibull model has hazard ratios too, here for a given
# patient.

for kind in ["time", "hazard"]:
    print(fit.summary(ratios=kind).loc[["age", "sex[male]"], ["median", "lower", "upper", "ratio"]])

# ## Curves
#
# The fitted curves are for each sex's ages, averaged over the population of patients. Their hazard
# falls although each patient's hardly changes, because the frailest leave first.

fit.plot_survival(by="sex").figure.savefig("figures/kidney_survival.png")
fit.plot_hazard(by="sex").figure.savefig("figures/kidney_hazard.png")

# The replicates in this check are censored as the data were.

fit.plot_ppc_ecdf(by="sex", seed=1).savefig("figures/kidney_ecdf.png")

# One patient, number 21, accounts for much of the frailty.

fit.plot_groups().figure.savefig("figures/kidney_groups.png")

# ## A new patient
#
# Rows without an `id` are averaged over the population of patients: the chance of no infection,
# the median time to one, and the days free of infection in the first year.

new = {"age": 45, "sex": ["female", "male"]}
print(fit.predict("survival", new, at=[30, 180]))
print(fit.predict("quantile", new, at=0.5))
print(fit.predict("rmst", new, at=365))

# ## The catheters that came out early
#
# Each had lasted its own `time`. Would it have lasted a year? The table keeps the rows' labels.

print(fit.predict("survival", kidney.query("status == 0").head(), at=365, given="time"))
