"""PyMC's full-rank variational fit, resampled as the compiled engine's is."""

from typing import Any

import numpy as np
import pymc as pm

from formulasurv.helpers.progress import progress_bar
from formulasurv.inference import importance
from formulasurv.inference.posterior import Trace
from formulasurv.inference.settings import Settings

_LEARNING_RATES = (0.03, 0.003)
"""One to arrive, and one to settle."""
_STEPS = 10_000


def variational_fit(
    model: Any, starts: dict[str, Any], wanted: list[str], settings: Settings
) -> Trace:
    rng = np.random.default_rng(settings.seed)
    with model, progress_bar("Fitting", _STEPS * len(_LEARNING_RATES), settings.progress) as bar:
        inference = pm.FullRankADVI(start=starts, random_seed=int(rng.integers(2**30)))
        advance = [lambda *_: bar.update()]
        for rate in _LEARNING_RATES:
            optimizer = pm.adagrad_window(learning_rate=rate)
            inference.fit(_STEPS, obj_optimizer=optimizer, progressbar=False, callbacks=advance)
    approximation = inference.approx
    mean, factor = approximation.mean.eval(), np.linalg.cholesky(approximation.cov.eval())
    outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in wanted])]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")

    heavy = min(len(mean), importance.FEW)
    noise, log_proposal = importance.proposals(settings, len(mean), heavy, rng)
    places = approximation.ordering.values()
    results = [
        evaluate({name: point[part].reshape(shape) for name, part, shape, _ in places})
        for point in mean + noise @ factor.T
    ]
    log_density, *values = (np.reshape(own, (len(noise), -1)) for own in zip(*results, strict=True))
    variables = dict(zip(wanted, values, strict=True))
    return importance.resample(variables, log_density[:, 0] - log_proposal, settings, rng)
