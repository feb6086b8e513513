"""Predictions for causes, states, recurrent events and paths, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from histories import COMPETING, STATES, SUBJECT, competing, states, visits
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize, special, stats
from support import fixed

import formulasurv as fs
from formulasurv.predict.histories import evaluation

pytestmark = pytest.mark.filterwarnings("ignore:.*(effective draws|chains disagree)")
AT = np.array([0, 0.01, 0.7, 3, 12])
ORDER = ["well", "ill", "dead"]


def first(fit, kind, newdata, **options):
    return fit.predict_draws(kind, newdata, **options)[0, 0].to_numpy()


def exponential_states(rates, formula="1", values=None):
    means = {f"{a}->{b}_Intercept": -np.log(rate) for (a, b), rate in rates.items()}
    return fixed(f"{STATES} ~ {formula}", states(60), "exponential", means | (values or {}))


def generator(rates):
    q = np.zeros((3, 3))
    for (a, b), rate in rates.items():
        q[ORDER.index(a), ORDER.index(b)] = rate
    return q - np.diag(q.sum(axis=1))


def rates_of(*values):
    pairs = [("well", "ill"), ("well", "dead"), ("ill", "well"), ("ill", "dead")]
    return dict(zip(pairs, values, strict=True))


def test_exponential_causes_have_their_closed_form():
    values = {"death_Intercept": np.log(5), "relapse_Intercept": np.log(2)}
    fit, rates = fixed(f"{COMPETING} ~ 1", competing(50), "exponential", values), [[0.2], [0.5]]
    row, cdf = {"x": [0]}, -np.expm1(-0.7 * AT)
    assert_allclose(first(fit, "incidence", row, at=AT)[0], cdf * rates / 0.7, atol=1e-9)
    assert_allclose(first(fit, "survival", row, at=AT)[0], 1 - cdf, atol=1e-9)
    assert_allclose(first(fit, "rmst", row, at=AT)[0], cdf / 0.7, atol=1e-9)
    assert_allclose(first(fit, "hazard", row, at=AT[1:])[0], np.ones(4) * rates)
    assert_allclose(first(fit, "cumhaz", row, at=AT)[0], AT * rates)
    assert_allclose(first(fit, "quantile", row, at=0.5), np.log(2) / 0.7)
    lost = (AT - cdf / 0.7) * rates / 0.7
    assert_allclose(first(fit, "time_in_state", row, at=AT)[0], [cdf / 0.7, *lost], atol=1e-9)


@pytest.mark.parametrize(
    "rates", [rates_of(0.3, 0.1, 0.5, 0.4), rates_of(40, 0.01, 90, 0.2), rates_of(1e-4, 2, 1e4, 3)]
)
def test_exponential_states_with_a_way_back_follow_the_matrix_exponential(rates):
    fit, q, rows = exponential_states(rates), generator(rates), {"from": ORDER}
    occupancy = np.stack([linalg.expm(q * t) for t in AT], axis=-1)
    assert_allclose(first(fit, "occupancy", rows, at=AT), occupancy, atol=1e-7)
    # Van Loan's block matrix gives the integral.
    block = np.block([[q, np.eye(3)], [np.zeros((3, 6))]])
    times = np.stack([linalg.expm(block * t)[:3, 3:] for t in AT], axis=-1)
    assert_allclose(first(fit, "time_in_state", rows, at=AT), times, atol=1e-7)

    def by_cause(kind, cause):
        return fit.predict_draws(kind, {"x": [0]}, at=AT).sel(cause=cause).squeeze()

    assert_allclose(by_cause("count", "ill"), times[0, 0] * q[0, 1], rtol=1e-6)
    q[1] = 0
    assert_allclose(by_cause("incidence", "ill"), [linalg.expm(q * t)[0, 1] for t in AT], atol=1e-7)
    assert_allclose(by_cause("incidence", "dead"), occupancy[0, 2], atol=1e-7)


def test_a_subject_starts_in_its_own_state_at_the_given_time_or_else_in_the_commonest():
    rates = rates_of(0.3, 0.1, 0.5, 0.4)
    fit, later = exponential_states(rates), linalg.expm(generator(rates) * 3)
    assert_allclose(first(fit, "occupancy", {"x": [0]}, at=3)[0, :, 0], later[0])
    rows = {"from": ["ill", "well"], "seen": [2, 5]}
    assert_allclose(
        first(fit, "occupancy", rows, at=5, given="seen")[..., 0], [later[1], [1, 0, 0]]
    )
    with pytest.raises(fs.DataError, match="'sick'"):
        fit.predict("occupancy", {"from": ["sick"]}, at=1)


def test_what_a_history_shows_by_the_given_time_is_used():
    rates = rates_of(0.3, 0.1, 0.5, 0.4)
    fit, data, later = exponential_states(rates), states(60), linalg.expm(generator(rates) * 3)
    last = data[data["start"] <= 2].groupby("id").last()
    has_moved = (last["stop"] <= 2) & (last["to"] != "censored")
    known = last["to"].where(has_moved, last["from"])
    assert set(known) == set(ORDER)
    for newdata in (None, data):
        table = fit.predict("occupancy", newdata, at=5, given=2)
        assert list(table["from"][::3]) == list(known)
        assert_allclose(table["estimate"], later[known.map(ORDER.index)].ravel(), atol=1e-8)
    average = fit.predict("occupancy", at=5, given=2, standardize=True)["estimate"]
    assert_allclose(average, later[known[last["stop"] > 2].map(ORDER.index)].mean(axis=0))


def test_a_hazard_is_defined_where_hardly_anyone_would_stay():
    fit = exponential_states(rates_of(0.3, 0.1, 50, 400), "x", {"x": 0})
    for kind, unit in [("hazard", 1), ("cumhaz", 9)]:
        table = fit.predict(kind, {"x": [0, 1]}, at=9, standardize=True)
        assert_allclose(table["estimate"], np.array([0.3, 0.1, 50, 400]) * unit)


def weibull(mean, shape):
    return stats.weibull_min(shape, scale=mean / special.gamma(1 + 1 / shape))


def incidence(own, other, t, given=0):
    area = integrate.quad(lambda u: other.sf(own.ppf(u)), own.cdf(given), own.cdf(t), epsabs=1e-11)
    return area[0]


@pytest.mark.parametrize("shapes", [(0.3, 0.7), (0.5, 3.0), (6.0, 1.2)])
def test_hazards_that_are_infinite_at_zero_give_probabilities_that_sum_to_one(shapes):
    values = {"death_Intercept": 1.5, "relapse_Intercept": 1.0}
    values |= {"death_shape": shapes[0], "relapse_shape": shapes[1]}
    fit = fixed(f"{COMPETING} ~ 1", competing(50), "weibull", values)
    death, relapse = weibull(np.exp(1.5), shapes[0]), weibull(np.e, shapes[1])
    occupancy = first(fit, "occupancy", {"x": [0]}, at=AT)[0]
    assert_allclose(occupancy.sum(axis=0), 1, atol=1e-12)
    assert_allclose(occupancy[1], [incidence(death, relapse, t) for t in AT], atol=5e-6)
    later = first(fit, "incidence", {"x": [0]}, at=3, given=1)[0, 1]
    assert_allclose(later, incidence(relapse, death, 3, 1) / death.sf(1) / relapse.sf(1), atol=5e-6)


@pytest.mark.parametrize(
    "family", ["gamma", "lognormal", "loglogistic", "gompertz", "gengamma", "spline"]
)
def test_every_family_agrees_with_a_solver_of_differential_equations(family):
    fit = fs.fit(f"{STATES} ~ x", states(150), family, draws=20, chains=1, seed=1)
    row, times = {"x": [0.5]}, np.linspace(0.5, 6, 400)
    hazards = fit.predict_draws("hazard", row, at=times)[0, 0, 0]

    def slope(t, p):
        pairs = (tuple(label.split("->")) for label in hazards["cause"].values)
        rates = [np.interp(t, times, own) for own in hazards.values]
        return p @ generator(dict(zip(pairs, rates, strict=True)))

    expected = integrate.solve_ivp(slope, (0.5, 6), [1, 0, 0], rtol=1e-8, atol=1e-10).y[:, -1]
    assert_allclose(first(fit, "occupancy", row, at=6, given=0.5)[0, :, 0], expected, atol=3e-5)


@pytest.fixture(scope="module")
def with_centres():
    values = {"death_Intercept": 1.5, "relapse_Intercept": 1.0, "death_x": -0.3, "relapse_x": 0.5}
    values |= {"death_1|centre_sigma": 0.4, "relapse_1|centre_sigma": 0.9}
    return fixed(f"{COMPETING} ~ x + (1|centre)", competing(60), "exponential", values)


def population(xs):
    """Each cause's rate, by row and pair of effects, and the weights."""
    z, weight = np.polynomial.hermite_e.hermegauss(60)
    x, weight = np.reshape(xs, (-1, 1, 1)), np.outer(weight, weight) / weight.sum() ** 2
    death, relapse = np.exp(-1.5 + 0.3 * x - 0.4 * z[:, None]), np.exp(-1 - 0.5 * x - 0.9 * z)
    return np.array(np.broadcast_arrays(death, relapse)), weight / len(xs)


@pytest.mark.parametrize("xs", [[0.3], [-1.0, 0.0, 2.0]])
@pytest.mark.parametrize("given", [0, 1.5])
def test_averages_over_groups_and_rows_are_those_of_the_mixture(with_centres, xs, given):
    rates, weight = population(xs)
    total = rates.sum(axis=0)

    def mean(values):
        return (values * weight).sum(axis=(-3, -2, -1))

    def survival(t):
        return mean(np.exp(-total * t)) / mean(np.exp(-total * given))

    def hazard(t):
        return mean(rates * np.exp(-total * t)) / mean(np.exp(-total * t))

    def ours(kind, at):
        options = {"at": at, "given": given, "standardize": True}
        return first(with_centres, kind, {"x": xs}, **options).squeeze()

    assert_allclose(ours("survival", 4), survival(4), rtol=2e-4)
    assert_allclose(ours("hazard", 4), hazard(4), rtol=3e-4)
    assert_allclose(ours("cumhaz", 4), integrate.quad_vec(hazard, given, 4)[0], rtol=3e-4)
    area = integrate.quad_vec(lambda t: hazard(t) * survival(t), given, 4)[0]
    assert_allclose(ours("incidence", 4), area, rtol=2e-4)
    assert_allclose(ours("rmst", 4), given + integrate.quad(survival, given, 4)[0], rtol=2e-4)
    median = optimize.brentq(lambda t: survival(t) - 0.5, given, 50)
    assert_allclose(ours("quantile", 0.5), median, rtol=2e-4)


def test_each_treatment_of_the_groups_uses_its_own_effects(with_centres):
    prior = with_centres.idata.prior.isel(chain=0, draw=0)
    effects = [float(prior[f"{cause}_1|centre"][2]) for cause in ("death", "relapse")]
    for groups, shift in [("fitted", effects), ("typical", [0, 0])]:
        rates = np.exp(-np.array([1.5, 1.0]) - shift)
        ours = first(with_centres, "incidence", {"x": 0, "centre": [2]}, at=2, groups=groups)
        assert_allclose(ours.ravel(), rates / rates.sum() * -np.expm1(-2 * rates.sum()))


def test_new_groups_average_to_the_population_and_are_shared_by_a_contrast():
    values = {"Intercept": 1.0, "x": 0.0, "1|centre_sigma": 0.6}
    fit = fixed(f"{STATES} ~ x + (1|centre)", states(60), "exponential", values, draws=20_000)
    new = fit.predict_draws("occupancy", {"x": [0]}, at=2, groups="new", seed=1).squeeze()
    few = fixed(f"{STATES} ~ x + (1|centre)", states(60), "exponential", values)
    average = first(few, "occupancy", {"x": [0]}, at=2).ravel()
    assert (np.abs(new.mean("draw") - average) < 4 * new.std("draw") / 20_000**0.5).all()
    table = fit.contrast("occupancy", "x", [0, 1], at=2, groups="new", newdata={"from": ["ill"]})
    assert list(table["state"]) == ORDER
    assert_allclose(table[["lower", "upper"]], 0, atol=1e-12)


@pytest.mark.parametrize("given", [0, 2])
def test_group_effects_on_states_start_afresh_at_the_given_time(given):
    values = {"Intercept": 1.0, "1|centre_sigma": 0.6}
    fit = fixed(f"{STATES} ~ (1|centre)", states(60), "exponential", values)
    z, weight = np.polynomial.hermite_e.hermegauss(40)
    rates, weight = np.exp(0.6 * z - 1), weight / weight.sum()
    staying = np.exp(-3 * rates) @ weight

    def ours(kind):
        return first(fit, kind, {"from": ["ill"]}, at=given + 3, given=given)

    assert_allclose(ours("survival"), staying**2, rtol=2e-4)
    assert_allclose(ours("cumhaz"), -np.log(staying), rtol=2e-4)
    assert_allclose(ours("hazard"), rates * np.exp(-3 * rates) @ weight / staying, rtol=2e-4)


PATHS = pd.DataFrame(
    {
        "id": ["b", "a", "b", "b"],
        "start": [4.0, 0, 0.5, 1],
        "stop": [5.0, 1, 1, 3],
        "z": [-1.0, 0.5, 0, 1],
    }
)


def along_path(distribution_at, t):
    """Subject b's cumulative hazard: its first values reach back, and each carries on."""
    pieces = [(0, 1, 0), (1, 4, 1), (4, np.inf, -1)]
    own = [(distribution_at(z), min(a, t), min(b, t)) for a, b, z in pieces]
    return sum(d.logsf(a) - d.logsf(b) for d, a, b in own)


@pytest.mark.parametrize(
    ("family", "values", "distribution_at"),
    [
        ("weibull", {"shape": 0.7}, lambda z: weibull(np.exp(1 - 0.6 * z), 0.7)),
        ("lognormal", {"sigma": 0.8}, lambda z: stats.lognorm(0.8, scale=np.exp(1 - 0.6 * z))),
    ],
)
def test_a_path_has_the_hazard_of_its_current_values(family, values, distribution_at):
    fit = fixed(f"{SUBJECT} ~ z", visits(30), family, {"Intercept": 1, "z": -0.6} | values)
    table = fit.predict("survival", PATHS, at=AT)
    assert list(table.index) == ["a"] * 5 + ["b"] * 5
    assert "z" not in table
    assert_allclose(table.loc["a", "estimate"], distribution_at(0.5).sf(AT))

    def survival(t):
        return np.exp(-along_path(distribution_at, t))

    assert_allclose(table.loc["b", "estimate"], list(map(survival, AT)))
    area = integrate.quad(survival, 0, 6, points=[1, 4])[0]
    assert_allclose(first(fit, "rmst", PATHS, at=6)[1], area, rtol=5e-6)
    own = distribution_at(1)
    assert_allclose(first(fit, "hazard", PATHS, at=4)[1], own.pdf(4) / own.sf(4))
    for share, time in zip(
        [0.1, 0.5, 0.9],
        first(fit, "quantile", PATHS, at=[0.1, 0.5, 0.9], given=0.7)[1],
        strict=True,
    ):
        assert_allclose(survival(time) / survival(0.7), 1 - share)
    median = first(fit, "quantile", PATHS, at=0.5, standardize=True).item()
    assert_allclose((survival(median) + distribution_at(0.5).sf(median)) / 2, 0.5, atol=1e-5)
    with pytest.raises(fs.DataError, match="along a path"):
        fit.predict("mean", PATHS)


def test_states_along_a_path_multiply_matrix_exponentials():
    rates = rates_of(0.3, 0.1, 0.5, 0.4)
    fit = exponential_states(rates, "x", {"x": 0, "well->ill_x": -1})
    q = [generator(rates | {("well", "ill"): 0.3 * np.exp(x)}) for x in (0, 1, -1)]
    expected = linalg.expm(q[0]) @ linalg.expm(3 * q[1]) @ linalg.expm(2 * q[2])
    ours = first(fit, "occupancy", PATHS.rename(columns={"z": "x"}), at=[6, 2])
    assert_allclose(ours[1, :, 0], expected[0], atol=1e-8)
    assert_allclose(ours[1, :, 1], (linalg.expm(q[0]) @ linalg.expm(q[1]))[0], atol=1e-8)


def test_a_mean_count_is_the_mean_cumulative_hazard_over_frailties_and_slopes():
    values = {"Intercept": 1, "z": -0.6, "1|id_sigma": 1.1, "z|id_sigma": 0.3}
    data = visits(30, recurrent=True)
    fit = fixed(f"{SUBJECT} ~ z + (z||id)", data, "exponential", values)

    def rate(z):
        return np.exp(-1 + 0.6 * z + (1.1**2 + (0.3 * z) ** 2) / 2)

    for kind in ("count", "cumhaz"):
        ours = first(fit, kind, PATHS, at=6, groups="average").ravel()
        assert_allclose(ours, [6 * rate(0.5), rate(0) + 3 * rate(1) + 2 * rate(-1)], rtol=2e-4)


def test_death_stops_the_count_of_a_recurrent_cause():
    data = visits(60, recurrent=True)
    is_last = ~data["id"].duplicated(keep="last")
    data["c"] = np.where(data["event"], "flare", np.where(is_last & (data["z"] > 0), "death", "0"))
    values = {"flare_Intercept": -np.log(2), "death_Intercept": np.log(4)}
    fit = fixed("Surv(start, stop, cause(c)) | subject(id) ~ 1", data, "exponential", values)
    dead = -np.expm1(-AT / 4)
    assert_allclose(first(fit, "count", {"z": [0]}, at=AT)[0], [dead, 8 * dead], atol=1e-9)
    first_flare = -np.expm1(-2.25 * AT) * 2 / 2.25
    assert_allclose(first(fit, "incidence", {"z": [0]}, at=AT)[0], [dead, first_flare], atol=1e-9)


@pytest.mark.parametrize("kind", ["incidence", "hazard", "cumhaz", "quantile"])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_shortcut_for_many_subjects_is_within_a_fiftieth_of_an_sd(
    kind, standardize, monkeypatch
):
    fit = fs.fit(f"{COMPETING} ~ x + arm", competing(300), draws=300, chains=2, seed=1)
    options = {"at": [0.3, 0.6], "standardize": standardize}
    short = fit.predict_draws(kind, **options)
    monkeypatch.setattr(evaluation, "samples", lambda courses: [])
    full = fit.predict_draws(kind, **options)
    assert (np.abs(short - full) <= full.std(["chain", "draw"]) / 50).all()


def test_tables_name_their_causes_and_keep_their_rows():
    data = competing(40).set_axis([f"r{i}" for i in range(40)])
    fit = fs.prior_predictive(f"{COMPETING} ~ arm", data, draws=50, seed=1)
    table = fit.predict("incidence", data[:2], at=[2, 1])
    assert list(table) == ["arm", "cause", "at", "estimate", "lower", "upper"]
    assert list(table.index) == ["r0"] * 4 + ["r1"] * 4
    assert list(table["cause"][:4]) == ["death", "death", "relapse", "relapse"]
    draws = fit.predict_draws("incidence", data[:2], at=[2, 1])
    assert_allclose(draws.median(["chain", "draw"]).to_numpy().ravel(), table["estimate"])
    shapes = fit.predict("shape", data[:1]).set_index("cause")["estimate"]
    assert_allclose(shapes["relapse"], fit.summary().loc["relapse_shape", "median"])
    with pytest.raises(ValueError, match=r"cause\(\) 'mean'.*'incidence'"):
        fit.predict()


def test_an_average_over_changing_predictors_needs_newdata():
    data = visits(30)
    fit = fs.prior_predictive(f"{SUBJECT} ~ arm + z", data, draws=20, seed=1)
    with pytest.raises(fs.DataError, match=r"'z' changes.*newdata"):
        fit.predict("survival", at=1, standardize=True)
    with pytest.raises(fs.DataError, match=r"'z' changes.*newdata"):
        fit.contrast("survival", "arm", ["a", "b"], at=1)
    each = fit.predict_draws("survival", at=3)
    assert list(each["row"]) == sorted(set(data["id"]))
    average = fit.predict_draws("survival", data, at=3, standardize=True)
    assert_allclose(average.squeeze(), each.mean("row").squeeze())
