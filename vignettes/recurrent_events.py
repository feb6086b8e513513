# # Recurrent events: infections that come again
#
# Your subjects can have the event many times. You want the number of events that a treatment
# prevents, allowing for some subjects being more prone to them than others.
#
# In a trial of gamma interferon against placebo, 128 patients with chronic granulomatous disease
# were followed for about a year, and each serious infection was recorded. The data are from Fleming
# and Harrington (1991), by way of R's survival package. A row is a stretch of days at risk, which
# ends with an infection or with the end of follow-up.

from pathlib import Path

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
cgd = fs.load_dataset("cgd")
print(cgd[["id", "treat", "tstart", "tstop", "status"]].head(3))

# `subject(id)` says whose rows these are, and `(1|id)` gives each patient a frailty. They do
# different jobs: the first makes the patient the unit of every count, average and score, and the
# second lets patients differ. The spline family has proportional hazards, so here its ratios are
# those of the rates of infection.

response = "Surv(tstart, tstop, status) | subject(id)"
frailty = fs.fit(f"{response} ~ treat + (1|id)", cgd, "spline", seed=1)
print(frailty)

# ## How many infections?
#
# `"count"` is the expected number of events by each time. The plot draws it over Nelson-Aalen's
# estimate. Both the plot and the contrast average over the population of frailties. Over 300 days,
# interferon prevents about half an infection for each patient.

frailty.plot_curve("count").figure.savefig("figures/cgd_count.png")
print(frailty.contrast("count", "treat", ["placebo", "rIFN-g"], at=300))

# To check the model, simulate each patient's whole history again, over the same follow-up.

frailty.plot_ppc_ecdf(by="treat", seed=1).savefig("figures/cgd_check.png")

# ## A predictor that changes
#
# Does one infection make the next more likely? `enum` numbers a patient's rows, so `earlier` turns
# true once the patient has had an infection. Without a frailty, it seems to more than double the
# rate. With one, the ratio is smaller and its interval includes 1, because a first infection also
# marks out the patients who were frail all along.

cgd["earlier"] = cgd["enum"] > 1
fits = {
    "frailty": frailty,
    "earlier": fs.fit(f"{response} ~ treat + earlier", cgd, "spline", seed=1),
    "both": fs.fit(f"{response} ~ treat + earlier + (1|id)", cgd, "spline", seed=1),
}
for name in ["earlier", "both"]:
    print(fits[name].summary(ratios=True).loc[["earlier"], ["median", "lower", "upper"]])

# Cross-validation leaves out one whole patient at a time. These data cannot tell the two
# explanations apart.

print(fs.compare(fits))

# ## A path of predictors
#
# Rows of `newdata` that have the subject, start and stop columns describe one subject over time.
# Both of these patients take placebo, and the second has a first infection on day 100. Neither was
# in the trial, so their frailties are averaged over.

paths = {
    "id": ["none", "day 100", "day 100"],
    "tstart": [0, 0, 100],
    "tstop": [400, 100, 400],
    "earlier": [False, False, True],
    "treat": "placebo",
}
print(fits["both"].predict("hazard", paths, at=[50, 200], groups="average"))
