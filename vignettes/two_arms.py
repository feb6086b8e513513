# # A two-arm study: hazards of any shape, and an effect to report
#
# You want to compare two treatments without assuming a shape for the hazard, check that the hazards
# are proportional, and report an effect that a clinician can use.
#
# In the Diabetic Retinopathy Study, one eye of each of 197 patients was treated by laser and the
# other was not. The time is months to loss of vision. The data are from Huster, Brookmeyer and Self
# (1989), by way of R's survival package.

from pathlib import Path

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
eyes = fs.load_dataset("diabetic")
eyes["arm"] = eyes["trt"].map({0: "control", 1: "laser"})

# ## Does a simple family fit?
#
# Like a Cox model, the [spline family](../families.md#the-spline) lets the data decide the shape of
# the baseline hazard. Compare it with two simpler families by
# [cross-validation](../checking.md#which-model-predicts-best), in which a higher `elpd` is better.
# A patient's two eyes share a random effect, so `by="id"` leaves out both at once, and scores the
# prediction for a new patient.

formula = "Surv(time, status) ~ arm + risk + (1|id)"
fits = {
    family: fs.fit(formula, eyes, family, seed=1) for family in ["weibull", "lognormal", "spline"]
}
print(fs.compare(fits, by="id"))

# No family is clearly best, so continue with the spline, which assumes least. Its coefficients are
# log hazard ratios; [Getting started](../index.md#read-the-output) explains the columns.

spline = fits["spline"]
print(spline)
spline.plot_survival(by="arm").figure.savefig("figures/eyes_survival.png")

# ## Are the hazards proportional?
#
# `tve(arm)` gives the treatment a time-varying effect. That model predicts no better, and a
# horizontal line fits inside the band of its hazard ratio. So proportional hazards are adequate.

varying = fs.fit("Surv(time, status) ~ tve(arm) + risk + (1|id)", eyes, "spline", seed=1)
print(fs.compare({"proportional": spline, "varying": varying}, by="id"))
varying.plot_hazard_ratio().figure.savefig("figures/eyes_hazard_ratio.png")

# ## What to report
#
# The hazard ratio is conditional on the patient: it compares a treated with an untreated eye of the
# same person.

print(spline.summary(ratios=True).loc[["arm[laser]"], ["median", "lower", "upper", "ratio"]])

# A [contrast](../predicting.md#contrasts) compares treating every eye in the study with treating
# none, and gives the effect in months or as a probability. The first is the difference in
# restricted mean survival time (RMST): laser treatment adds about 10 months of sight in the first
# five years. The second is the gain in the chance of keeping sight for one, three and five years.

print(spline.contrast("rmst", "arm", ["control", "laser"], at=60))
print(spline.contrast("survival", "arm", ["control", "laser"], at=[12, 36, 60]))
