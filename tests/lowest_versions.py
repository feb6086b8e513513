"""A short analysis that reaches every dependency, for `make lowest` to run."""

import sys
import tempfile
from importlib import metadata
from pathlib import Path

import arviz as az
import matplotlib
import pandas as pd
from distributed import Client
from numpy.testing import assert_allclose
from packaging.requirements import Requirement
from packaging.version import Version

import formulasurv as fs


def check_versions():
    """A bound that the resolver had to pass over would stay untested."""
    raised = []
    for requirement in map(Requirement, metadata.requires("formulasurv")):
        if requirement.marker and not requirement.marker.evaluate({"extra": "dask"}):
            continue
        [lowest] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        installed = metadata.version(requirement.name)
        if Version(installed) != Version(lowest):
            raised.append(f"{requirement.name} from {lowest} to {installed}")
    if raised:
        sys.exit(f"These bounds cannot be installed together. Raise {', '.join(raised)}.")


def analyse(folder):
    kidney = fs.load_dataset("kidney")
    model = fs.Model("Surv(time, status) ~ bs(age, df=3) + sex + (1|id)", kidney)
    fit = model.fit(seed=1)
    assert fit.diagnose().ok, fit

    summary = fit.summary()
    bambi = model.fit(engine="bambi", chains=2, seed=1).summary()
    assert_allclose((bambi["median"] - summary["median"]) / summary["sd"], 0, atol=0.3)

    lognormal = fs.fit("Surv(time, status) ~ sex", kidney, "lognormal", seed=1)
    scores = fs.compare({"weibull": fit, "lognormal": lognormal})
    assert_allclose(scores.loc["weibull", "elpd"], fit.loo().elpd)
    assert_allclose(az.loo(lognormal.to_arviz(seed=1)).elpd, lognormal.loo(refit=0).elpd, atol=0.1)
    assert not lognormal.sensitivity().empty
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        folds = lognormal.kfold(2, seed=1, executor=client.get_executor())
    assert_allclose(folds.elpd, lognormal.kfold(2, seed=1).elpd)

    figures = [
        model.plot_data(by="disease", hue="sex"),
        fit.plot_survival(by="sex").figure,
        fit.plot_ppc_ecdf(by="sex").figure,
        fit.plot_trace(),
        az.plot_trace_dist(lognormal.idata),
    ]
    for figure in figures:
        figure.savefig(folder / "figure.png")

    fit.save(folder / "fit.nc")
    loaded = fs.load(folder / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), summary)
    pd.testing.assert_frame_equal(loaded.predict("rmst", at=365), fit.predict("rmst", at=365))


if __name__ == "__main__":
    check_versions()
    matplotlib.use("Agg")
    with tempfile.TemporaryDirectory() as folder:
        analyse(Path(folder))
    print("The lowest declared versions work.")  # noqa: T201
