import pytest

import modelspec
from tests.contract.specs import table


@pytest.mark.parametrize(
    ("terms", "options", "compared"),
    [("x + z", "", True), ("x + I(x^2)", "", False), ("x * z", "", False), ("x + I(x^2)", ", at=grid(x=0)", True)],
)
def test_slopes_taken_at_different_means_are_not_compared(terms, options, compared):
    result = modelspec.run(f"m = y ~ {terms} | site\nslopes m ~ x{options}", table())
    assert ("strata" in result.tables) == compared
