"""Simulated histories, made without the package."""

import numpy as np
import pandas as pd

COMPETING = "Surv(t, cause(c))"
SUBJECT = "Surv(start, stop, event) | subject(id)"
STATES = "Surv(start, stop, cause(to)) | subject(id) + state(from)"
WAY_BACK = {("well", "ill"): 0.3, ("well", "dead"): 0.1, ("ill", "well"): 0.5, ("ill", "dead"): 0.4}


def competing(count, seed=0, centres=6):
    rng = np.random.default_rng(seed)
    x, centre = rng.normal(size=count), rng.integers(centres, size=count)
    effects = rng.normal(0, 0.4, (2, centres))[:, centre]
    relapse = 4 * np.exp(0.5 * x + effects[0]) * rng.weibull(0.8, count)
    death = 6 * np.exp(-0.3 * x + effects[1]) * rng.weibull(1.5, count)
    times = np.array([rng.uniform(1, 10, count), death, relapse])
    cause = np.array(["censored", "death", "relapse"])[times.argmin(axis=0)]
    arm = rng.choice(["a", "b"], count)
    return pd.DataFrame({"t": times.min(axis=0), "c": cause, "x": x, "arm": arm, "centre": centre})


def visits(count, seed=0, recurrent=False, frailty=0.0):
    """`z` changes at each visit, and `arm` never does."""
    rng, rows = np.random.default_rng(seed), []
    for subject in range(count):
        now, end, arm = 0.0, rng.uniform(2, 6), "ab"[subject % 2]
        z, risk = rng.normal(), np.exp(rng.normal(0, frailty) - 0.5 * (arm == "b"))
        while now < end:
            visit = min(now + rng.uniform(0.5, 2), end)
            event = now + rng.exponential(2.5 / (risk * np.exp(0.6 * z)))
            rows.append((f"s{subject}", now, min(visit, event), int(event < visit), arm, z))
            if event < visit and not recurrent:
                break
            now, z = min(visit, event), z + rng.normal(0, 0.5) * (visit < event)
    return pd.DataFrame(rows, columns=["id", "start", "stop", "event", "arm", "z"])


def states(count, seed=0, rates=WAY_BACK):
    rng, rows = np.random.default_rng(seed), []
    for subject in range(count):
        now, end, state, x = 0.0, rng.uniform(3, 9), "well", rng.normal()
        while now < end and state != "dead":
            waits = {b: rng.exponential(1 / r) for (a, b), r in rates.items() if a == state}
            to = min(waits, key=waits.get)
            stop = min(now + waits[to], end)
            rows.append(
                (subject, now, stop, state, to if stop < end else "censored", x, subject % 5)
            )
            now, state = stop, to
    return pd.DataFrame(rows, columns=["id", "start", "stop", "from", "to", "x", "centre"])


def cut_and_shuffled(data, rng, status, nothing):
    """The same histories, with rows cut at random times, in a random order."""
    for _ in range(2):
        is_cut = rng.random(len(data)) < 0.5
        cuts = rng.uniform(data["start"], data["stop"])[is_cut]
        before = data[is_cut].assign(stop=cuts, **{status: nothing})
        data = pd.concat([data[~is_cut], before, data[is_cut].assign(start=cuts)])
    return data.sample(frac=1, random_state=rng).reset_index(drop=True)
