"""Logistic regression and other generalized linear models. All data are simulated."""

from functools import partial

import numpy as np
import pandas as pd

from tests.benchmarks.harness import Race, at_each_size, job

COLUMNS = [f"x{k}" for k in range(10)]


def outcomes(rows):
    """Ten numbers, a text column of five levels, and a response of every kind."""
    random = np.random.default_rng(4)
    z, group = random.normal(size=(10, rows)), random.integers(5, size=rows)
    eta = np.linspace(-0.4, 0.5, 10) @ z + group / 10 - 0.5
    grade = np.digitize(eta + random.logistic(size=rows), [-1, 0.5])
    return pd.DataFrame(
        {
            **{name: z[k] * (1 + k / 3) + k / 5 for k, name in enumerate(COLUMNS)},
            "g": np.array(list("abcde"))[group],
            "won": (eta + random.logistic(size=rows) > 0).astype(int),
            "visits": random.negative_binomial(3, 3 / (3 + np.exp(1 + eta / 2))),
            "cost": random.gamma(3, np.exp(eta / 2)),
            "grade": grade,
        }
    )


def scikit_learn(data):
    from sklearn.linear_model import LogisticRegression

    x = data[COLUMNS].to_numpy()
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(x, data["won"].to_numpy())
    p, x = model.predict_proba(x)[:, 1], np.column_stack([np.ones(len(x)), x])
    np.sqrt(np.linalg.inv((x.T * (p * (1 - p))) @ x).diagonal())
    return model.coef_[0, -1]


def statsmodels(name, formula, family=None, **fitting):
    def fit(data):
        import statsmodels.api as sm
        import statsmodels.formula.api as smf
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        if name == "ordinal":
            model = OrderedModel.from_formula(formula, data, distr="logit").fit(method="newton", disp=0)
        elif family:
            model = smf.glm(formula, data, family=family(sm.families)).fit()
        else:
            model = getattr(smf, name)(formula, data).fit(disp=0, **fitting)
        model.pvalues, model.conf_int()
        return np.ravel(model.params.loc["x9"])[-1]

    return fit


def last_slope(result):
    rows = result.to_dict()["tables"]["estimates"]
    return [row["estimate"] for row in rows if row["term"].endswith("x9")][-1]


@job("logistic, 1M rows, 10 numbers", 4)
def large_logistic():
    formula = f"won ~ {' + '.join(COLUMNS)}"
    return Race(
        outcomes(1_000_000), formula, {"scikit-learn": scikit_learn, "statsmodels": statsmodels("logit", formula)}
    )


TERMS = "g + x0 + x5 + x9"
MODELS = {
    "logistic": (f"won ~ {TERMS}", statsmodels("logit", f"won ~ {TERMS}")),
    "probit": (f"won ~ {TERMS}, family=binomial(probit)", statsmodels("probit", f"won ~ {TERMS}")),
    "Poisson": (f"visits ~ {TERMS}, family=poisson", statsmodels("poisson", f"visits ~ {TERMS}")),
    "gamma": (
        f"cost ~ {TERMS}, family=gamma(log)",
        statsmodels("glm", f"cost ~ {TERMS}", lambda families: families.Gamma(families.links.Log())),
    ),
    "negative binomial": (
        f"visits ~ {TERMS}, family=negbin",
        statsmodels("negativebinomial", f"visits ~ {TERMS}", maxiter=200),
    ),
    "multinomial": (f"factor(grade) ~ {TERMS}", statsmodels("mnlogit", f"grade ~ {TERMS}")),
    "proportional odds": (f"ordered(grade) ~ {TERMS}", statsmodels("ordinal", f"grade ~ {TERMS}")),
}


def race(spec, peer, rows):
    return Race(outcomes(rows), spec, {"statsmodels": peer}, last_slope, 1e-3)


for name, details in MODELS.items():
    most = 100_000 if name == "proportional odds" else 1_000_000  # that peer would take many minutes
    at_each_size(f"{name} regression, 3 numbers + 5 levels", partial(race, *details), most)
