"""Runs the whitened log density under nutpie, and gives the draws their names."""

from formulasurv.helpers.arrays import Floats
from formulasurv.inference import nutpie_run
from formulasurv.inference.compiled.layout import Layout
from formulasurv.inference.compiled.nutpie_model import nutpie_model
from formulasurv.inference.compiled.pilot import pilot_fit
from formulasurv.inference.compiled.variational import variational_fit
from formulasurv.inference.engine import Engine
from formulasurv.inference.posterior import Posterior
from formulasurv.inference.settings import Effort, Settings
from formulasurv.priors.correlation import correlation_factor
from formulasurv.spec import Draws, Specification

_WARMUP = 300
_EXACT_NORMAL_DIMENSION = 20
"""With fewer dimensions than this, ordinary steps are as long and mix a little better."""

# Whitened, the posterior is nearly normal, so nutpie can follow that part of each path exactly.
# Seven of the longest steps then cross it once; with longer ones, paths would turn back too soon.
_EXACT_NORMAL_OPTIONS = {"exact_normal_trajectory": True, "max_step_size": 0.62}


class CompiledEngine(Engine):
    def __init__(self, spec: Specification, settings: Settings) -> None:
        super().__init__(spec, settings)
        self.layout = Layout(spec)
        self.density, self.theta = pilot_fit(self.layout)

    def sample(self, effort: Effort) -> Posterior:
        options = _EXACT_NORMAL_OPTIONS if self.layout.dimension >= _EXACT_NORMAL_DIMENSION else {}
        model, tuning = nutpie_model(self.density, self.theta), nutpie_run.Tuning(_WARMUP, options)
        return self._posterior(nutpie_run.sample(model, self.settings, tuning, effort))

    def approximate(self) -> Posterior:
        return self._posterior(variational_fit(self.density, self.theta, self.settings))

    def name_draws(self, variables: dict[str, Floats]) -> Draws:
        return name_draws(self.layout, variables["values"])


def name_draws(layout: Layout, values: Floats) -> Draws:
    """The log density's one output is u, followed by the scalars' values."""
    spec = layout.spec
    # A scalar's value lies as many columns past its place as there are coefficients.
    scalars = values[:, len(layout.coefficients) :]
    draws = {
        name: (values if place < layout.effects else scalars)[:, place]
        for name, place in layout.place.items()
    }
    for name, length in spec.vectors.items():
        draws[name] = values[:, layout.place[name] :][:, :length]
    for group in spec.groups:
        if group.correlations:
            shares = scalars[:, layout.partials[group.effects[0]]]
            draws |= group.name_correlations(correlation_factor(shares, len(group.effects)))
    return spec.uncentre(draws)
