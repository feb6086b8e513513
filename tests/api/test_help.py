"""`help()` is a manual: every public call says what it takes and gives, in examples that run."""

import doctest
import inspect
import re
from dataclasses import asdict
from functools import cached_property
from typing import get_type_hints

import pytest
from support import ROOT

import formulasurv as fs
from formulasurv.api.model import SamplerOptions
from formulasurv.inference import fresh_seed

# Users only build these and pass them on. Their methods are for the package.
FAMILY_CHOICES = (fs.Family, fs.Spline)
OPTIONS = {
    "draws": 600,
    "chains": 3,
    "seed": 5,
    "engine": "compiled",
    "method": "variational",
    "warmup": 200,
    "target_accept": 0.8,
    "cores": 1,
    "progress": False,
}


def is_error(call):
    return inspect.isclass(call) and issubclass(call, Exception)


def public_calls():
    """Each exported name, and the function behind each public method and property of a class."""
    for name in fs.__all__:
        exported = getattr(fs, name)
        yield name, exported
        if not inspect.isclass(exported) or is_error(exported) or exported in FAMILY_CHOICES:
            continue
        for attribute, member in inspect.getmembers(exported):
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, cached_property):
                member = member.func
            if callable(member) and not attribute.startswith("_"):
                yield f"{name}.{attribute}", member


CALLS = dict(public_calls())


def sections(call):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(call.__doc__ or ""), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def parameters(call):
    return {name: p for name, p in inspect.signature(call).parameters.items() if name != "self"}


def test_methods_and_properties_of_every_kind_are_found():
    assert {"fit", "Model.fit", "Fit.plot_trace", "Fit.engine", "Fit.idata"} <= set(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_says_what_it_gives_and_has_an_example(name):
    found = sections(CALLS[name])
    assert ">>> import formulasurv as fs" in found["Examples"]
    if not inspect.isclass(CALLS[name]):
        assert found["Returns"].strip()


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if not is_error(call)])
def test_the_documented_parameters_are_the_real_ones(name):
    # A heading counts only if an indented description follows it.
    headings = re.findall(r"^(\S.*)\n +\S", sections(CALLS[name]).get("Parameters", ""), re.M)
    documented = [word for line in headings for word in re.findall(r"\w+", line.split(":")[0])]
    assert documented == list(parameters(CALLS[name]))


@pytest.mark.parametrize("name", CALLS)
def test_an_example_runs_as_pasted(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(CALLS[name].__doc__, {}, name, None, 0)
    flags, report = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, []
    result = doctest.DocTestRunner(verbose=False, optionflags=flags).run(example, out=report.append)
    assert result.attempted > 0
    assert result.failed == 0, "".join(report)


def test_the_reference_page_lists_everything_public():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text(), re.M)
    assert sorted(listed) == sorted(f"{getattr(fs, name).__module__}.{name}" for name in fs.__all__)


@pytest.mark.parametrize("name", ["fit", "prior_predictive"])
def test_a_one_line_form_has_the_arguments_of_the_model_and_its_method(name):
    expected = parameters(fs.Model) | parameters(getattr(fs.Model, name))
    assert list(parameters(getattr(fs, name)).items()) == list(expected.items())


@pytest.mark.parametrize("call", [fs.compare_pooling, fs.Model.calibrate])
def test_a_call_that_makes_many_fits_takes_every_option_of_a_fit(call):
    own, passed_on = parameters(call), get_type_hints(SamplerOptions)
    for name, option in parameters(fs.Model.fit).items():
        if name in own:
            assert own[name] == option
        else:
            assert passed_on.pop(name) == option.annotation
            assert f"`{name}`" in sections(call)["Parameters"]
    assert not passed_on


@pytest.mark.filterwarnings("ignore::formulasurv.FormulasurvWarning")
def test_every_option_reaches_the_sampler(beetles):
    assert list(OPTIONS) == list(parameters(fs.Model.fit))
    model = "t ~ 1 + (1|trial)", beetles, "gamma"
    for fit in [fs.fit(*model, **OPTIONS), *fs.compare_pooling(*model, **OPTIONS).fits.values()]:
        assert asdict(fit._posterior.settings) == OPTIONS | {"seed": fresh_seed(OPTIONS["seed"])}


def test_a_misspelt_option_is_named_before_any_work(beetles):
    # With no data, building the model would fail first.
    with pytest.raises(TypeError, match="'chain'"):
        fs.fit("t ~ 1", None, chain=2)
    with pytest.raises(TypeError, match=r"'chain'\. Did you mean 'chains'"):
        fs.compare_pooling("t ~ 1", None, chain=2)
    with pytest.raises(TypeError, match=r"'warm_up'\. Did you mean 'warmup'"):
        fs.Model("t ~ 1", beetles, "gamma").calibrate(warm_up=100)
