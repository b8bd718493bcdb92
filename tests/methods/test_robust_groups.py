"""Properties of the robust comparisons of groups where R has no numbers to give."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import modelspec
from tests.contract.specs import table

DATA = table()


def tables(spec, data=DATA):
    return modelspec.run(spec, data).tables


def test_in_unequal_groups_the_mixed_test_of_two_by_two_is_yuens():
    """With nothing trimmed, Johansen's test of one contrast is Welch's test of the subjects' scores."""
    data = DATA[(DATA["arm"] == "control") | (DATA["subject"] < 30)]
    wide = data.pivot(index=["subject", "arm"], columns="time", values="y").reset_index()
    tests = tables("y ~ arm * time, id=subject, robust=trim(0)", data)["tests"].set_index("term")
    for term, score in (("arm", "t1 + t2"), ("arm:time", "t2 - t1")):
        welch = tables(f"{score} ~ arm", wide)["estimates"].iloc[0]
        assert tests.loc[term, ["statistic", "df2", "p"]].tolist() == pytest.approx(
            [welch["statistic"] ** 2, welch["df"], welch["p"]]
        )


def test_contrasts_keep_their_names_whatever_the_order_of_the_factors():
    one, other = (
        tables(f"y ~ {terms}, id=subject, robust=trim")["estimates"].set_index("term")["estimate"]
        for terms in ("dose * time", "time * dose")
    )
    assert one["dose[d3 - d2]:time[t2 - t1]"] == pytest.approx(other["time[t2 - t1]:dose[d3 - d2]"])


@pytest.mark.parametrize("robust", ["trim", "median", "huber"])
@pytest.mark.parametrize("terms", ["arm", "dose", "arm * dose", "dose * time, id=subject"])
def test_equivariance_and_resistance(robust, terms):
    spec = f"y ~ {terms}, robust={robust}, boot=none"
    plain = tables(spec)["estimates"]["estimate"].to_numpy()
    assert tables(spec, DATA.assign(y=1e6 - 3 * DATA["y"]))["estimates"]["estimate"].to_numpy() == pytest.approx(
        -3 * plain, abs=1e-7
    )
    far, farther = (
        tables(spec, DATA.assign(y=DATA["y"].mask(DATA.index % 47 == 0, size)))["estimates"] for size in (1e3, 1e6)
    )
    assert far["estimate"].to_numpy() == pytest.approx(farther["estimate"].to_numpy())


@pytest.mark.parametrize(("spec", "size"), [("y ~ g, robust=huber, boot=none", 0.5), ("y ~ h, robust=trim", 0.408)])
def test_on_normal_data_robust_effect_sizes_are_cohens(spec, size):
    g, h = np.arange(60_000) % 2, np.arange(60_000) % 3
    y = np.random.default_rng(1).normal(size=60_000) + 0.5 * (g if "~ g" in spec else h)
    found = tables(spec, pd.DataFrame({"y": y, "g": g, "h": h.astype(str)}))["effects"]["estimate"][0]
    assert found == pytest.approx(size, abs=0.025)


def test_brunner_munzel_agrees_with_scipy_under_ties():
    data = DATA.assign(y=DATA["y"].round())
    control, treated = (part["y"].to_numpy() for _, part in data.groupby("arm"))
    found = tables("y ~ arm, method=brunner_munzel", data)["estimates"].iloc[0]
    assert [found["statistic"], found["p"]] == pytest.approx(list(stats.brunnermunzel(control, treated)))
    assert found["estimate"] == pytest.approx((np.sign(treated[:, None] - control).mean() + 1) / 2)


@pytest.mark.parametrize(
    ("spec", "y", "words"),
    [
        ("y ~ g, method=brunner_munzel", [1, 2, 3, 4, 5, 6], "do not overlap"),
        ("y ~ g, robust=rank", [1, 2, 3, 4, 5, 6], "cannot give an interval"),
        ("y ~ 1, robust=median, ci=0.99", [1, 2, 3, 4, 5, 6], "cannot give an interval"),
        ("y ~ g, robust=huber", [1, 1, 3, 4, 5, 6], "MAD is zero"),
    ],
)
def test_degenerate_data_get_a_note(spec, y, words):
    assert words in " ".join(modelspec.run(spec, pd.DataFrame({"y": y, "g": list("aaabbb")})).notes)


def test_an_empty_cell_is_refused_by_name():
    with pytest.raises(modelspec.DataError, match="treated, d2"):
        modelspec.run("y ~ arm * dose, robust=trim", DATA[(DATA["arm"] == "control") | (DATA["dose"] != "d2")])


def test_long_groups_agree_with_scipy():
    random = np.random.default_rng(2)
    a, b = random.lognormal(size=3000).round(2), random.lognormal(0.05, 1, 4001).round(2)
    data = pd.DataFrame({"y": [*a, *b], "g": [0] * len(a) + [1] * len(b)})
    for spec, wanted in {
        "y ~ g, robust=trim": stats.ttest_ind(b, a, trim=0.2, equal_var=False),
        "y ~ g, robust=rank": stats.mannwhitneyu(b, a),
        "y ~ 1, robust=median, null=1, where=g == 1": stats.binomtest(int((b > 1).sum()), int((b != 1).sum())),
    }.items():
        assert tables(spec, data)["estimates"]["p"][0] == pytest.approx(wanted.pvalue)
    assert tables("y ~ g, robust=rank", data)["estimates"]["estimate"][0] == pytest.approx(np.median(b[:, None] - a))
