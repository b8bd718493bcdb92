"""Branch and bound must find what trying every subset finds."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import modelspec

TERMS = ["a", "b", "c", "g", "h", "a:b", "a:g", "g:h"]


def table(seed, aliased):
    random = np.random.default_rng(seed)
    shared = random.normal(size=60)
    data = pd.DataFrame({name: shared + random.normal(size=60) for name in "abc"})
    data["g"], data["h"] = random.choice(list("uvw"), 60), random.choice(list("pq"), 60)
    if aliased:
        data["c"] = data.a - data.b
    data["y"] = 0.4 * data.a * (data.g == "v") + 0.2 * data.c + random.normal(size=60)
    return data


def brute_force(data, penalty):
    """The criterion of every subset that respects marginality, by NumPy's least squares."""
    blocks = {
        name: pd.get_dummies(data[name]).to_numpy(float) if name in "gh" else data[[name]].to_numpy()
        for name in "abcgh"
    }
    for term in TERMS[5:]:
        first, second = (blocks[name] for name in term.split(":"))
        blocks[term] = (first[:, :, None] * second[:, None, :]).reshape(60, -1)
    scores = []
    for subset in (each for size in range(len(TERMS) + 1) for each in combinations(TERMS, size)):
        if all(name in subset for term in subset for name in term.split(":")):
            x = np.column_stack([np.ones(60), *(blocks[term] for term in subset)])
            b, _, rank, _ = np.linalg.lstsq(x, data.y, 1e-10)
            rss = np.square(data.y - x @ b).sum()
            scores.append(60 * (np.log(2 * np.pi * rss / 60) + 1) + penalty * (rank + 1))
    return np.array(scores)


@pytest.mark.parametrize("aliased", [False, True])
@pytest.mark.parametrize(("by", "penalty"), [("aic", 2), ("bic", np.log(60))])
@pytest.mark.parametrize("seed", range(5))
def test_the_best_subsets_are_those_of_brute_force(seed, by, penalty, aliased):
    data = table(seed, aliased)
    found = modelspec.run(f"select y ~ {' + '.join(TERMS)}, search=all, by={by}", data).tables["subsets"]
    np.testing.assert_allclose(found[by], np.sort(brute_force(data, penalty))[:5], rtol=1e-9)


def test_refitting_each_subset_finds_the_same():
    data, terms = table(0, False), " + ".join(TERMS)
    found = modelspec.run(f"select y ~ {terms}, family=gaussian, search=all", data).tables["subsets"]
    np.testing.assert_allclose(found.aic, np.sort(brute_force(data, 2))[:5], rtol=1e-9)


def test_strata_share_one_subset_and_add_their_criteria():
    parts = [table(seed, False).assign(part=seed) for seed in (1, 2)]
    found = modelspec.run(f"select y ~ {' + '.join(TERMS)} | part, search=all", pd.concat(parts)).tables["subsets"]
    np.testing.assert_allclose(found.aic, np.sort(sum(brute_force(each, 2) for each in parts))[:5], rtol=1e-9)
