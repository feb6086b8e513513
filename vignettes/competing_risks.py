# # Competing risks: why one minus Kaplan-Meier overstates the risk
#
# Your subjects can meet one of several ends, and each rules out the others. You want the chance of
# each.
#
# From 1990 to 1999, 815 patients joined the Mayo Clinic's waiting list for a liver. Each left it by
# a transplant (`ltx`), by death or by withdrawal, unless still waiting. The data are from
# Kim and others (2006), by way of R's survival package. Four have a time of 0 days, and an event
# needs a time above zero, so they get half a day.

from pathlib import Path

import formulasurv as fs

Path("figures").mkdir(exist_ok=True)
waiting = fs.load_dataset("transplant")
waiting["days"] = waiting["futime"].clip(lower=0.5)
waiting["type_O"] = waiting["abo"] == "O"

# `cause(event)` gives each way of leaving a hazard of its own, with its own coefficients and
# baseline. The label `"censored"` means that nothing happened.

fit = fs.fit("Surv(days, cause(event)) ~ type_O", waiting, "spline", seed=1)
print(fit)

# ## The chance of each end
#
# The *cumulative incidence* is the chance of having left by each cause. It is drawn over
# Aalen-Johansen's estimate. With the chance of still waiting, the three add up to 1.

fit.plot_curve("incidence", by=[]).figure.savefig("figures/transplant_incidence.png")
print(fit.predict("occupancy", at=1095, standardize=True))

# ## One minus Kaplan-Meier
#
# It is tempting to study death alone, and to censor everyone else. That gives about three times the
# risk within three years.

alone = fs.fit("Surv(days, event == 'death') ~ type_O", waiting, "spline", seed=1)
print(alone.predict("cdf", at=1095, standardize=True))

# The hazard of death is the same in both models. The difference is whom it acts on. Censoring
# treats those who had a transplant as if they were still waiting, and could still die on the list.
# So one minus Kaplan-Meier describes a list from which no one is ever taken off, and does that only
# if those taken off were no sicker than the rest. In fact 66 of the 815 died on it, or 8%.

ax = alone.plot_curve("cdf", by=[])
death = fit.curve_data("incidence", by=[]).query("cause == 'death'")
ax.plot(death["at"], death["estimate"], color="black")
ax.annotate("cumulative incidence of death", (1100, 0.02))
ax.annotate("one minus Kaplan-Meier", (1440, 0.53))
ax.figure.savefig("figures/transplant_kaplan_meier.png")

# ## Hazard ratios are not ratios of risks
#
# Patients of blood type O have much the same hazard of death as the others. But they can take a
# liver from fewer donors, so their hazard of a transplant is lower.

print(fit.summary(ratios=True).filter(like="type_O", axis=0)[["median", "lower", "upper"]])

# They therefore wait longer, and are exposed to that hazard of death for longer. The time in the
# state `event-free` is the mean number of days on the list.

print(fit.contrast("time_in_state", "type_O", [False, True], at=1095))
print(fit.contrast("incidence", "type_O", [False, True], at=1095, scale="ratio"))

# ## Checking each cause
#
# Each simulated patient gets a time and a cause, and is censored as the real ones were.

fit.plot_ppc_ecdf(seed=1).savefig("figures/transplant_check.png")
