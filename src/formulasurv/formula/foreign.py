"""What to write here for the functions and families that other packages have."""

from collections.abc import Iterable

from formulasurv.formula.syntax import Call, Literal, columns_of, spell


def _by_name(advice: dict[str, str]) -> dict[str, str]:
    return {name: text for names, text in advice.items() for name in names.split()}


# {x} stands for the call's first argument.
_SURFACE = (
    "For a curve in each variable, write s({x}) + s(z); for one in each level of a category, "
    "s({x}, by=g); for a surface, ns({x}, df=3) * ns(z, df=3) or hsgp({x}, z, m=10, c=1.5)."
)
_BASES = _by_name(
    {
        "re": "Write a group term: (1|g) for s(g, bs='re'), and (0 + x|g) for s(x, g, bs='re').",
        "fs sz": "For a curve in each level of g, write s({x}, by=g). They share one smoothness.",
        "cp": "For a curve that repeats, write s({x}, bs='cc', period=12), with your own period.",
        "gp": "For a Gaussian process, write hsgp({x}, m=10, c=1.5).",
    }
)
_SMOOTH_OPTIONS = _by_name(
    {
        "fx df": "For a curve with fixed degrees of freedom, write ns({x}, df=3).",
        "sp": "To fix the smoothness, give a number as the prior of 's({x})_sigma'.",
        "knots": "It places k= knots itself. Give a cycle's length as period=, or use ns().",
    }
)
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
        "rcs nsk cr": (
            "For a natural cubic spline, write ns({x}, df=3), where df is one less than the number "
            "of knots; for a curve whose smoothness is learnt, s({x})."
        ),
        "lsp": "For a broken line, write bs({x}, knots=c(...), degree=1); for a curve, s({x}).",
        "pspline lo pb": "For a curve whose smoothness is learnt, write s({x}).",
        "cc": "For a curve that repeats, write s({x}, bs='cc', period=12), with your own period.",
        "gp": "For a Gaussian process, write hsgp({x}, m=10, c=1.5); for a quicker curve, s({x}).",
        "te ti t2": _SURFACE,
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
    return advice and _filled_in(advice, call)


def smooth_advice(call: Call) -> str | None:
    """For a call of s() that mgcv would take, and we do not."""
    options = dict(call.keywords)
    basis = options.get("bs", Literal(call.place, "cc" if "period" in options else "tp"))
    name = basis.value if isinstance(basis, Literal) else None
    if name not in ("tp", "cr", "cc"):
        instead = _BASES.get(str(name), "Leave bs= out, or give 'tp', 'cr' or 'cc', in quotes.")
        advice = f"s() has no basis {{basis}}. {instead}"
    elif len(call.arguments) != 1:
        is_surface = bool(columns_of(*call.arguments[1:]))
        instead = _SURFACE if is_surface else "Name its options, as in s(x, k=10, by=g)."
        advice = f"s() takes one variable. {instead}"
    elif foreign := [key for key in options if key in _SMOOTH_OPTIONS]:
        advice = f"s() has no {foreign[0]}=. {_SMOOTH_OPTIONS[foreign[0]]}"
    elif (name == "cc") != ("period" in options):
        # mgcv would join the least value to the greatest, which makes January equal to December.
        advice = (
            "A cyclic smooth takes bs='cc' and the length of its cycle: for months, write "
            "s({x}, bs='cc', period=12)."
        )
    else:
        return None
    return _filled_in(advice, call, basis=basis)


def _filled_in(advice: str, call: Call, **others: object) -> str:
    return advice.format(x=spell(call.children[0]) if call.children else "x", **others)


def family_advice(name: str) -> str | None:
    return _FAMILIES.get("".join(filter(str.isalnum, name.casefold())))


def parameter_advice(name: str, known: Iterable[str]) -> str | None:
    """For Bambi's name of a parameter, or of one of its coefficients, given the model's names."""
    theirs, ours = name.split("_")[0], [own.split("_")[0] for own in known]
    zeros = next((own for own in ours if own in ("zi", "hu")), None)
    if theirs == "psi" and zeros:
        return (
            f"Bambi's psi is 1 - {zeros}, so write {zeros} in its place. That is the chance of "
            f"{'an extra' if zeros == 'zi' else 'a'} zero, and its coefficients, such as "
            f"{zeros}_Intercept, have the opposite signs on the logit scale."
        )
    if theirs == "alpha" and "shape" in ours:
        return "Bambi's alpha is called shape here."
    return None
