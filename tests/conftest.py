import matplotlib
import matplotlib.pyplot as plt
import pytest

import formulasurv as fs

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def discs():
    return fs.load_dataset("leaf_discs")


@pytest.fixture(scope="session")
def beetles():
    return fs.load_dataset("simulated_beetles")


@pytest.fixture(scope="session")
def kidney():
    return fs.load_dataset("kidney")


@pytest.fixture(scope="session")
def disc_fit(discs):
    return fs.fit("count | trials(10) ~ time + (time|beaker)", discs, seed=1)


@pytest.fixture(scope="session")
def beetle_fit(beetles):
    return fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)


@pytest.fixture(scope="session")
def kidney_fit(kidney):
    return fs.fit("Surv(time, status) ~ age + sex + (1|id)", kidney, seed=1)


@pytest.fixture(scope="session")
def totals_fit(discs):
    return fs.fit("count | trials(10) + cumulative(time, beaker) ~ 1 + (1|beaker)", discs, seed=1)
