import numpy as np
import pytest

from modelspec.numerics.multiplicity import adjust

P = np.array([0.04, np.nan, 0.01, 0.03, 0.5])
# R: p.adjust(c(0.04, NA, 0.01, 0.03, 0.5), method)
WANTED = {
    "holm": [0.09, np.nan, 0.04, 0.09, 0.5],
    "hochberg": [0.08, np.nan, 0.04, 0.08, 0.5],
    "bh": [0.16 / 3, np.nan, 0.04, 0.16 / 3, 0.5],
    "bonferroni": [0.16, np.nan, 0.04, 0.12, 1],
    "none": P,
}


@pytest.mark.parametrize("how", WANTED)
def test_each_row_is_a_family_without_its_undefined_members(how):
    found = adjust(np.array([P, P[::-1], P * np.nan]), how)
    np.testing.assert_allclose(found, [WANTED[how], WANTED[how][::-1], P * np.nan])
