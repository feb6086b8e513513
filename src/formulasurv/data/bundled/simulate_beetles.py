"""Writes simulated_beetles.csv: simulated times, in the design of a real experiment.

Ants kill five beetles in each of six trials. The beetles of trials 1, 2 and 6 keep their chemical
defence, and the others are disarmed. Times are gamma, in minutes, to the nearest ten.
"""

from pathlib import Path

import numpy as np
import pandas as pd

MEAN_MINUTES = {"arm": 140.0, "disarm": 90.0}
TRIAL_SD = 0.4
SHAPE = 3.0


def simulate() -> pd.DataFrame:
    rng = np.random.default_rng(2018)
    trial = np.repeat(np.arange(1, 7), 5)
    defence = pd.Series(np.where(np.isin(trial, [1, 2, 6]), "arm", "disarm"))
    mean = defence.map(MEAN_MINUTES) * np.exp(rng.normal(0, TRIAL_SD, 6))[trial - 1]
    minutes = np.maximum(np.round(rng.gamma(SHAPE, mean / SHAPE), -1), 10).astype(int)
    return pd.DataFrame({"trial": trial, "defence": defence, "t": minutes})


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("simulated_beetles.csv"), index=False)
