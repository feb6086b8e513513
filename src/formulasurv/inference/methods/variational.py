"""A Gaussian approximation, corrected and checked by importance sampling."""

from formulasurv.helpers.arrays import Floats
from formulasurv.helpers.psis import good_k
from formulasurv.inference import engines
from formulasurv.inference.diagnosis import MIN_ESS, Diagnosis
from formulasurv.inference.methods.method import Method
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Settings
from formulasurv.spec import Specification


class Variational(Method):
    label = "variational inference"

    def fit(self, spec: Specification, settings: Settings) -> tuple[Posterior, Diagnosis]:
        posterior = engines.prepare(spec, settings).approximate()
        return posterior, self.diagnose(posterior)

    def diagnose(self, posterior: Posterior) -> Diagnosis:
        k, ess = posterior.details["pareto_k"], posterior.details["ess"]
        ok = bool(k <= good_k(posterior.count) and ess >= MIN_ESS)
        figures = f"Pareto k is {k:.2f}, with {ess:,.0f} effective draws."
        verdict = "is good" if ok else "cannot be trusted"
        advice = "" if ok else " Use method='nuts'."
        messages = [f"The variational approximation {verdict}: {figures}{advice}"]
        if not posterior.details["resampled"]:
            messages.append("Its weights were too uneven to use, so the draws are uncorrected.")
        return Diagnosis(ok, tuple(messages), min_ess=ess, pareto_k=k)

    def gradients(self, posterior: Posterior) -> float:
        return 20_000  # roughly, whatever the model

    def _mixing(self, posterior: Posterior, values: Floats) -> dict[str, Floats | float]:
        """The draws are not chains. Their importance weights say what they are worth."""
        return dict.fromkeys(["ess_bulk", "ess_tail"], posterior.details["ess"])
