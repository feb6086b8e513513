# # A two-arm study: hazards of any shape, and an effect to report
#
# In the Diabetic Retinopathy Study, one eye of each of 197 patients was treated by laser and the
# other was not. The time is months to loss of vision. The data are from Huster, Brookmeyer and
# Self (1989), by way of R's survival package.

from pathlib import Path

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
eyes = fs.load_dataset("diabetic")
eyes["arm"] = eyes["trt"].map({0: "control", 1: "laser"})

# ## Does a simple family fit?
#
# The spline family needs no choice of shape. A patient's two eyes share an effect, so the models
# are compared on how well they predict a new patient.

formula = "Surv(time, status) ~ arm + risk + (1|id)"
fits = {
    family: fs.fit(formula, eyes, family, seed=1) for family in ["weibull", "lognormal", "spline"]
}
print(fs.compare(fits, by="id"))

# None is clearly best, so go on with the one that assumes least.

spline = fits["spline"]
print(spline)
spline.plot_survival(by="arm").figure.savefig("figures/eyes_survival.png")

# ## Are the hazards proportional?
#
# `tve(arm)` lets the effect of treatment change with time. It predicts no better, and a constant
# ratio fits inside its band.

varying = fs.fit("Surv(time, status) ~ tve(arm) + risk + (1|id)", eyes, "spline", seed=1)
print(fs.compare({"proportional": spline, "varying": varying}, by="id"))
varying.plot_hazard_ratio().figure.savefig("figures/eyes_hazard_ratio.png")

# ## What to report
#
# The hazard ratio compares a patient's own two eyes.

print(spline.summary(ratios=True).loc[["arm[laser]"], ["median", "lower", "upper", "ratio"]])

# A contrast is in the units that people care about, for the study's whole population: the months
# of sight gained in five years, and the gain in the chance of keeping it.

print(spline.contrast("rmst", "arm", ["control", "laser"], at=60))
print(spline.contrast("survival", "arm", ["control", "laser"], at=[12, 36, 60]))
