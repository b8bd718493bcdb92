"""`simulate`, against R's `replicate`. The population is simulated."""

import numpy as np
import pandas as pd

from tests.benchmarks.harness import R, Race, job


def race(options, test, packages=()):
    """Both sides estimate the power, so they agree only to Monte Carlo error."""
    random = np.random.default_rng(8)
    g = random.choice(["control", "treated"], 5000)
    data = pd.DataFrame({"y": random.gamma(4, size=5000) + 2 * (g == "treated"), "g": g})
    code = f"""
        a <- d$y[d$g == "control"]; b <- d$y[d$g == "treated"]; g <- gl(2, 20)
        mean(replicate(10000, {{ x <- sample(a, 20, TRUE); y <- sample(b, 20, TRUE); {test}$p.value }}) < 0.05)
    """
    spec, peers = f"simulate y ~ g, n=20, reps=10000{options}", {"R replicate": R(code, packages)}
    return Race(data, spec, peers, lambda result: result.tables["rates"].power[0], tolerance=0.03)


@job("simulate Welch's t, 10,000 samples of 20 a group", 20)
def welch():
    return race("", "t.test(x, y)")


@job("simulate Yuen's test, 10,000 samples of 20 a group", 20)
def yuen():
    return race(", robust=trim(0.2)", "WRS2::yuen(c(x, y) ~ g)", ("WRS2",))
