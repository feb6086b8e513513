"""A saved fit with a built-in family can be used without importing Bambi, PyMC or PyTensor."""

import subprocess
import sys
from pathlib import Path

SAVED = Path(__file__).parents[1] / "fixtures" / "saved"
# gaussian_process.nc has an hsgp() term, so it was the Bambi engine that fitted it.
BUILT_IN = ["gaussian_process.nc", "slopes.nc", "spline_tve.nc", "totals_cure.nc"]

SCRIPT = """
import sys
from pathlib import Path

import numpy as np

import formulasurv as fs

for path in sys.argv[1:]:
    fit = fs.load(path)
    assert "Intercept" in str(fit) and "Intercept" in str(fit.model)
    for groups in ("fitted", "average", "new"):
        assert np.isfinite(fit.predict_draws("linear", groups=groups, seed=1)).all()
        assert fit.predict("mean", groups=groups, seed=1)["estimate"].notna().all()
    assert fit.predict("response", seed=1)["estimate"].notna().all()
    assert np.isfinite(fit.loo(refit=False).elpd)
    prior = fit.model.prior_predictive(draws=50, seed=1)
    assert prior.predict("response", seed=1)["estimate"].notna().all()
    print(Path(path).name, [name for name in ("bambi", "pymc", "pytensor") if name in sys.modules])
"""


def test_saved_fits_print_predict_and_cross_validate_without_pymc():
    command = [sys.executable, "-c", SCRIPT, *(str(SAVED / name) for name in BUILT_IN)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [f"{name} []" for name in BUILT_IN]
