"""The compiled engine: one whitened log density in numba, sampled by nutpie."""

from collections.abc import Callable

from formulasurv.arrays import Floats
from formulasurv.description import Description, Draws
from formulasurv.engines import nuts
from formulasurv.engines.compiled.layout import Layout
from formulasurv.engines.compiled.nutpie_model import nutpie_model
from formulasurv.engines.compiled.pilot import pilot_fit
from formulasurv.engines.compiled.variational import variational_fit
from formulasurv.priors.correlation import correlation_factor
from formulasurv.settings import Effort, Settings

_WARMUP = 300
_MANY = 20
"""With fewer dimensions than this, ordinary steps are as long and mix a little better."""

# Whitened, the posterior is nearly normal, so nutpie can follow that part of each path exactly.
# Seven of the longest steps then cross it once; with longer ones, paths would turn back too soon.
_EXACT_NORMAL = {"exact_normal_trajectory": True, "max_step_size": 0.62}


def prepare(
    description: Description, settings: Settings
) -> Callable[[Effort], tuple[Draws, nuts.Trace]]:
    layout = Layout(description)
    whitened, theta = pilot_fit(layout)
    tuning = nuts.Tuning(_WARMUP, _EXACT_NORMAL if layout.dimension >= _MANY else {})

    def sample(effort: Effort) -> tuple[Draws, nuts.Trace]:
        if settings.method == "variational":
            trace = variational_fit(whitened, theta, settings)
        else:
            trace = nuts.sample(nutpie_model(whitened, theta), settings, tuning, effort)
        return name_draws(layout, trace.variables["values"]), trace

    return sample


def name_draws(layout: Layout, values: Floats) -> Draws:
    """Name the log density's output: u, followed by the scalars."""
    description = layout.description
    # With this shift the places of the scalars, which follow the effects, index their values.
    scalars = values[:, len(layout.coefficients) :]
    draws = {
        name: scalars[:, place] for name, place in layout.place.items() if place >= layout.effects
    }
    draws |= {name: values[:, layout.place[name]] for name in description.steps}
    for group in description.groups:
        for name in group.effects:
            draws[name] = values[:, layout.place[name] :][:, : len(group.factor.levels)]
        if group.correlations:
            shares = scalars[:, layout.partials[group.effects[0]]]
            draws |= group.name_correlations(correlation_factor(shares, len(group.effects)))
    return description.uncentre(draws)
