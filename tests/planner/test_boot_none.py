import pytest

import modelspec
from tests.contract.specs import table


@pytest.mark.parametrize("spec", ["y ~ x, robust=trim", "y ~ x, method=lms", "y ~ arm, robust=median"])
@pytest.mark.parametrize(("name", "value"), [("ci", "0.9"), ("alternative", "less")])
def test_options_of_the_interval_are_refused_where_there_is_none(spec, name, value):
    with pytest.raises(modelspec.SpecError, match=f"`{name}=` does not apply"):
        modelspec.run(f"{spec}, boot=none, {name}={value}", table())


def test_a_default_level_holds_only_where_it_can():
    result = modelspec.run("set ci=0.9\ny ~ x, robust=trim, boot=none", table())
    assert "Coefficients" in str(result)
