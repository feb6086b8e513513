import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from support import fixed, needs_shared, shared_data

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
    "survival by two": (lambda fit, **ax: fit.plot_survival(by=["sex", SITE], **ax), Axes, SITE),
    "held": (lambda fit, **ax: fit.plot_hazard_ratio("sex", **ax), Axes, f"at {DOSE} = "),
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


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("kind", ["survival", "hazard"])
@pytest.mark.parametrize("groups", [None, "typical"])
@pytest.mark.parametrize("by", [["defence"], ["defence", "trial"]])
def test_curves_agree_with_predictions(beetles, kind, by, groups):
    fit = fixed(
        "t ~ defence + (1|trial)", beetles, "weibull", {"shape": 2, "1|trial_sigma": 0.4}, draws=500
    )
    ax = getattr(fit, f"plot_{kind}")(by=by, groups=groups)
    times, curve = ax.lines[0].get_data()
    table = fit.predict(kind, beetles[by].sort_values(by)[:1], at=times, groups=groups)
    assert_allclose(curve, table["estimate"], rtol=1e-4)
    band = ax.collections[0].get_paths()[0].vertices
    at_one_time = band[band[:, 0] == times[20], 1]
    assert_allclose(np.sort(at_one_time), table[["lower", "upper"]].iloc[20], rtol=1e-4)


@needs_shared
def test_a_treatment_of_whole_groups_gets_the_spread_between_them():
    beetles = shared_data("beetles").rename(columns={"time to death (min)": "t"})
    fit = fs.fit("t ~ defence + (1|trial)", beetles, "gamma", seed=1)
    band = pd.DataFrame(fit.plot_survival(by="defence").collections[0].get_paths()[0].vertices)
    edges = band.groupby(0)[1].agg(["min", "max"])
    assert_allclose(
        [np.interp(100, edges.index, edges[end]) for end in edges], [0.29, 0.83], atol=0.03
    )


def test_an_axis_of_intervals_is_named_for_both_bounds():
    fit = fs.prior_predictive(
        "Surv(a, b, type='interval2') ~ 1", {"a": [1, 2], "b": [3, 4]}, draws=5
    )
    assert fit.plot_survival().get_xlabel() == "time (a to b)"


def test_the_curve_of_many_rows_is_their_average():
    data = {"t": np.linspace(1, 20, 3000), "x": np.random.default_rng(0).normal(size=3000)}
    fit = fixed("t ~ x", data, "exponential", {"Intercept": 1, "x": 2})
    times, curve = fit.plot_survival().lines[0].get_data()
    expected = np.exp(-times[:, None] / np.exp(1 + 2 * data["x"])).mean(axis=1)
    assert_allclose(curve, expected, atol=1e-3)


def test_curves_of_truncated_times_say_that_they_are_conditional(kidney):
    fit = fixed("Surv(time / 2, time, status) ~ 1", kidney, "exponential", {"Intercept": 4})
    assert "first entry" in fit.plot_survival().get_title()
    fit = fixed("time | trunc(ub=600) ~ 1", kidney, "exponential", {"Intercept": 4})
    assert fit.plot_survival().get_title().startswith("observed among those with the event")
    assert fit.plot_hazard().get_title() == ""


@pytest.mark.parametrize("sexes", [["female", "male"], [1, 2]])
def test_a_hazard_ratio_is_shown_for_each_category_that_it_interacts_with(kidney, sexes):
    data = kidney.assign(rx=kidney.id % 2, sex=np.where(kidney.sex == "female", *sexes))
    values = {"Intercept": 4, "rx": 0.2, "sex": 0.1, "rx:sex": 0.5, "age": 0, "rx:age": 0.01}
    fit = fixed("Surv(time, status) ~ rx * sex + rx * age", data, "exponential", values)
    ax = fit.plot_hazard_ratio("rx")
    assert legend_of(ax)[:2] == [f"rx 1 against 0, sex = {sex}" for sex in sexes]
    assert ax.get_title() == "at age = 45"
    codes = np.array([1, 2] if sexes == [1, 2] else [0, 1])
    assert_allclose([line.get_ydata()[0] for line in ax.lines[:2]], np.exp(-0.65 - 0.5 * codes))
    assert fit.plot_hazard_ratio("rx", by=[]).get_title() == f"at sex = {sexes[0]}, age = 45"
    with pytest.raises(ValueError, match="Choose from 'sex', 'age'"):
        fit.plot_hazard_ratio("rx", by="disease")
    with pytest.raises(ValueError, match="two or more"):
        fit.plot_hazard_ratio("rx", [1])


def test_every_plot_that_splits_takes_a_list(kidney_fit):
    by = ["sex", "disease"]
    assert legend_of(kidney_fit.plot_bands("age", by=by, seed=1))[0] == "female:AN"
    panels = kidney_fit.plot_ppc_ecdf(by=by, draws=5, seed=1).axes
    assert (len(panels), panels[0].get_title()) == (8, "sex:disease = female:AN")
    strips, curves = kidney_fit.model.plot_data(by=by, hue=["sex"]).axes
    assert (strips.get_ylabel(), legend_of(curves)) == ("sex:disease", ["female", "male"])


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


@pytest.mark.parametrize(
    ("term", "variable", "first"),
    [
        ("relevel(sex, ref='male')", "sex", "sex female against male"),
        ("I(age >= 60)", "age", "age 60 against 44"),
    ],
)
def test_a_hazard_ratio_follows_the_formulas_coding(kidney, term, variable, first):
    fit = fixed(f"Surv(time, status) ~ {term}", kidney, "exponential", {"Intercept": 4, term: 0.7})
    ax = fit.plot_hazard_ratio(variable)
    assert legend_of(ax)[0] == first
    assert_allclose(ax.lines[0].get_ydata(), np.exp(-0.7))


def test_a_censored_count_is_drawn_where_it_was_typed():
    data = {"y": [1, 2, 5], "c": [0, 0, 1], "x": [1.0, 2, 3]}
    ax = fs.prior_predictive("y | cens(c) ~ x", data, "poisson", draws=10).plot_bands("x")
    assert [3, 5] in [own.get_offsets().tolist()[0] for own in ax.collections]
