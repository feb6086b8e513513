"""What to write here for the functions and families that other packages have."""

from formulasurv.formula.syntax import Call, spell


def _by_name(advice: dict[str, str]) -> dict[str, str]:
    return {name: text for names, text in advice.items() for name in names.split()}


# {x} stands for the call's first argument.
_FUNCTIONS = _by_name(
    {
        "cluster": (
            "For rows that share a cluster, add the group term (1|{x}). The coefficients are then "
            "effects within a cluster; contrast() gives the effect in the population."
        ),
        "frailty frailty.gamma frailty.gaussian frailty.t": (
            "A shared frailty is the group term (1|{x}), whose effects are normal."
        ),
        "strat": "For a baseline in each stratum, add the term strata({x}).",
        "cause": "cause() takes the place of the status: Surv(time, cause({x})).",
        "subject id": "It goes after the response's bar: Surv(start, stop, event) | subject({x}).",
        "state": "It goes after the bar: Surv(start, stop, cause(to)) | subject(id) + state({x}).",
        "Hist Event Crisk": "For competing risks, write Surv(time, cause(status)).",
        "tt": "For an effect that changes over time, write tve({x}) with family='spline'.",
        "rcs ns nsk cr lsp pspline s te ti t2 lo gp": (
            "For a curve, write bs({x}, df=4); for one whose smoothness is learnt, "
            "hsgp({x}, m=10, c=1.5)."
        ),
        "pol": "For a polynomial, write poly({x}, 2).",
        "ridge": "To shrink a coefficient, give it a narrow prior, such as 'normal(0, 0.5)'.",
        "gr": "A group term takes the column itself: (1|{x}).",
        "interaction": "Cross variables with a colon: a:b, or (1|a:b) for groups.",
        "ordered as.ordered as.character mo": "For categories, write factor({x}).",
        "Treatment T Sum S": (
            "Each level is compared with a reference. To choose it, write C(column, ref='label')."
        ),
        "as.numeric as.integer as.double int float": "For a logical as 0 or 1, write I(1 * ({x})).",
        "ifelse if_else where": (
            "For two categories, write I({x}). Compute anything else as a column beforehand."
        ),
        "is.na isna mi": "Rows with missing values are dropped, so fill them in beforehand.",
        "Q": "Put the column's name in `backticks`.",
        "ln": "The natural logarithm is log({x}).",
        "Surv surv": "Surv() has a capital S, and is the whole response: Surv(time, status) ~ x.",
        "rate": "Put the exposure among the predictors, as offset(log({x})).",
        "subset": "Filter the data beforehand.",
        # Each of these is spelt much like a function that we have, but is not that function.
        "cut pmin pmax minimum maximum round sign sinh cosh asin acos expm1 expit logb rescale": (
            "Compute it as a column beforehand."
        ),
    }
)
_FAMILIES = _by_name(
    {
        "cox coxph cph ph breslow flexsurvspline roystonparmar mspline piecewise": (
            "For proportional hazards with a flexible baseline, use family='spline'."
        ),
        "nbinom nbinom2 negbin negbinom negbinomial negativebinomial nb nb2": (
            "Use family='negativebinomial'."
        ),
        "nbinom1 quasipoisson genpois compois geometric": (
            "For counts that vary more than Poisson ones, use family='negativebinomial'."
        ),
        "quasibinomial": "For counts that vary more than binomial ones, use 'beta_binomial'.",
        "truncatedpoisson truncatednbinom2": (
            "Write y | trunc(lb=1), with family='poisson' or 'negativebinomial'."
        ),
        "zip": "Use family='zero_inflated_poisson'.",
        "zinb zeroinflatednegbinomial": "Use family='zero_inflated_negativebinomial'.",
        "normal norm linear": "Use family='gaussian'.",
        "student studentt": "Use family='t'.",
        "inversegaussian invgauss": "Use family='wald'.",
        "lnorm loggaussian": "Use family='lognormal'.",
        "llogis fisk": "Use family='loglogistic'.",
        "exp": "Use family='exponential'.",
        "generalizedgamma generalisedgamma": "Use family='gengamma'.",
        "weibullph": "Use family='weibull'; summary(ratios='hazard') gives its hazard ratios.",
        "rayleigh": "Use family='weibull' with priors={'shape': 2}.",
        "binary logistic logit": "For 0/1 data use family='bernoulli', and for counts 'binomial'.",
        "probit cloglog": "That is a link: give it as link=, with 'bernoulli' or 'binomial'.",
    }
)


def function_advice(call: Call) -> str | None:
    advice = _FUNCTIONS.get(call.function.removeprefix("np."))
    return advice and advice.format(x=spell(call.children[0]) if call.children else "x")


def family_advice(name: str) -> str | None:
    return _FAMILIES.get("".join(filter(str.isalnum, name.casefold())))
