"""The ways to make draws. Every fit and every refit goes through `fit_and_check`."""

from formulasurv.errors import unknown
from formulasurv.inference.diagnosis import Diagnosis
from formulasurv.inference.methods.apart import fit_apart
from formulasurv.inference.methods.method import Method
from formulasurv.inference.methods.nuts import Nuts
from formulasurv.inference.methods.prior import FromPrior
from formulasurv.inference.methods.variational import Variational
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import PRIOR, Settings
from formulasurv.spec import Specification

_FITTING: dict[str, Method] = {"nuts": Nuts(), "variational": Variational()}


def fit_and_check(spec: Specification, settings: Settings) -> tuple[Posterior, Diagnosis]:
    if settings.method not in _FITTING:
        raise ValueError(unknown("method", settings.method, _FITTING))
    method = _FITTING[settings.method]
    if not spec.has_causes:
        return method.fit(spec, settings)
    posterior = fit_apart(method, spec, settings)
    return posterior, method.diagnose(posterior)


def method_of(posterior: Posterior) -> Method:
    return (_FITTING | {PRIOR: FromPrior()})[posterior.settings.method]
