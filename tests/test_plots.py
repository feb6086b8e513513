import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import formulasurv as fs
from formulasurv.plots.style import ALARM

TIME, DOSE, SITE = r"$t_{ (\d)$", r"$\dose$", "_$site$"
PLOTS = {
    "ecdf": (lambda fit, **ax: fit.plot_ppc_ecdf(**ax), Axes, TIME),
    "difference": (lambda fit, **ax: fit.plot_ppc_ecdf(diff=True, **ax), Axes, TIME),
    "overlay": (lambda fit, **ax: fit.plot_ppc_ecdf(kind="overlay", draws=5, **ax), Axes, TIME),
    "ecdf by": (lambda fit: fit.plot_ppc_ecdf(by=SITE), Figure, SITE),
    "bands": (lambda fit, **ax: fit.plot_bands(DOSE, by=SITE, **ax), Axes, DOSE),
    "categories": (lambda fit, **ax: fit.plot_bands("sex", **ax), Axes, "female"),
    "survival": (lambda fit, **ax: fit.plot_survival(**ax), Axes, "female"),
    "hazard": (lambda fit, **ax: fit.plot_hazard(by=SITE, **ax), Axes, "_$AN"),
    "hazard ratio": (lambda fit, **ax: fit.plot_hazard_ratio(**ax), Axes, DOSE),
    "groups": (lambda fit, **ax: fit.plot_groups(**ax), Axes, "_$AN"),
    "parallel": (lambda fit, **ax: fit.plot_parallel(**ax), Axes, DOSE),
    "pairs": (lambda fit: fit.plot_pairs(names=[DOSE, "shape"]), Figure, DOSE),
    "trace": (lambda fit: fit.plot_trace(), Figure, DOSE),
    "data": (lambda fit: fit.model.plot_data(hue="sex"), Figure, SITE),
}


@pytest.fixture(scope="module")
def model(kidney):
    data = kidney.assign(**{TIME: kidney.time, DOSE: kidney.age, SITE: "_$" + kidney.disease + "$"})
    return fs.Model(f"Surv(`{TIME}`, status) ~ `{DOSE}` + sex + (1|`{SITE}`)", data)


@pytest.fixture(scope="module", params=["posterior", "prior"])
def fit(model, request):
    return (
        model.fit(seed=1)
        if request.param == "posterior"
        else model.prior_predictive(draws=100, seed=1)
    )


@pytest.mark.parametrize("name", PLOTS)
def test_plots_render_users_names_as_text_and_change_no_style(fit, name):
    draw, kind, label = PLOTS[name]
    before = dict(plt.rcParams)
    result = draw(fit)
    result.figure.canvas.draw()
    assert isinstance(result, kind)
    assert dict(plt.rcParams) == before
    assert any(label in text.get_text().replace(r"\$", "$") for text in result.figure.findobj(Text))


@pytest.mark.parametrize("name", [name for name, (_, kind, _) in PLOTS.items() if kind is Axes])
def test_plots_draw_on_the_axes_given(model, name):
    _, ax = plt.subplots()
    assert PLOTS[name][0](model.prior_predictive(draws=30, seed=1), ax=ax) is ax
    assert len(plt.get_fignums()) == 1


def test_the_ecdf_plot_draws_its_table(beetle_fit):
    table = beetle_fit.ppc_ecdf_data(seed=1)
    assert_allclose(
        beetle_fit.plot_ppc_ecdf(seed=1).lines[0].get_xydata(), table[["value", "observed"]]
    )
    assert_allclose(
        beetle_fit.plot_ppc_ecdf(seed=1, diff=True).lines[0].get_ydata(),
        table.eval("observed - median"),
    )


def test_survival_curves_follow_kaplan_meier(kidney_fit):
    curve, steps = (line.get_xydata() for line in kidney_fit.plot_survival(by="sex").lines[:2])
    assert np.abs(np.interp(steps[:, 0], *curve.T) - steps[:, 1]).max() < 0.12


def test_survival_curves_are_refused_for_counts(disc_fit):
    with pytest.raises(ValueError, match="binomial"):
        disc_fit.plot_survival()


@pytest.mark.filterwarnings("ignore::formulasurv.FormulasurvWarning")
def test_divergences_are_marked(beetles):
    fit = fs.fit(
        "t ~ 1 + (1|trial)", beetles, "exponential", link="identity", target_accept=0.3, seed=1
    )
    count = fit.diagnose().divergences
    marks = [line for line in fit.plot_pairs().axes[1].lines if to_hex(line.get_color()) == ALARM]
    assert (
        len(marks[0].get_xdata())
        == len(fit.plot_parallel().collections[1].get_segments())
        == count
        > 0
    )
