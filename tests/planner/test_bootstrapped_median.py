import modelspec
from tests.contract.specs import table


def test_a_bootstrap_interval_does_not_claim_the_coverage_of_the_sign_interval():
    assert "exact coverage" in str(modelspec.run("y ~ 1, robust=median", table()))
    assert "exact coverage" not in str(modelspec.run("y ~ 1, robust=median, boot=percentile", table()))
