"""The specs whose scripts are run: every route of every method, every option's values, and awkward input."""

import contextlib
import gzip

import numpy as np
import pandas as pd

import modelspec
from tests.contract import specs
from tests.r_scripts.compare import Case

DRAWS = 399


def table():
    """The contract tests' table, with some gaps and a column of tied decimals."""
    frame = specs.table()
    frame.loc[[3, 50], "y"], frame.loc[[7, 120], "x"], frame.loc[11, "won"] = np.nan, np.nan, None
    frame["grade"] = frame["grade"].astype(str)
    frame["copies"] = frame["subject"] % 3
    frame["tied"], frame["tied2"] = frame["y"].round(1), (frame["y"] + frame["z"] / 2).round(1)
    frame["third"] = np.array(["a", "B", "c"])[frame["subject"] // 32]
    return frame


GRADE = 'data "table.csv"\nlet grade = ordered(grade, levels=["low", "middle", "high"])'


def of_methods():
    """Each route plain, with strata, and with where=, freq= and ci=; and each method with each value of an option."""
    seen = set()
    for example in specs.examples():
        method = example.method
        drawn = {"boot": "none"} if method.boot else {}
        texts = [example.spec(**drawn)]
        if method.name not in seen:
            seen.add(method.name)
            own = drawn | ({"ci": 0.9} if "ci" in method.parameters else {})
            texts += [example.spec(" | third" if method.name != "friedman" else " | site", **drawn)]
            texts += [example.spec(where="subject %% 7 != 0 | subject < 9", **own)]
            texts += [example.spec(freq="w" if "id" not in example.options else "1 + g %% 2", **drawn)]
            texts += [example.spec(**{name: "w" if name == "weights" else "z + dose"}) for name in method.columns]
            for name, parameter in method.parameters.items():
                values = {"alternative": ("less", "greater"), "ci": ()}.get(name, parameter.option.values)
                if name not in ("robust", "method") or name in example.options:
                    texts += [example.spec(**drawn, **{name: value}) for value in values]
        yield from (Case(text, GRADE) for text in dict.fromkeys(texts))


SPECS = f"""
y ~ arm, where=subject < 20, robust=rank
y ~ 1, where=subject < 15, robust=rank, null=3, alternative=less
tied ~ arm | site, robust=rank, null=0.1
tied - tied2 ~ 1, robust=rank
[tied, tied2] ~ 1, robust=rank
[y, x] ~ 1, freq=copies
[y, x, z] ~ arm | site
[y, x, z] ~ arm * dose, ss=3, posthoc=bonferroni
[y, x, z] ~ arm * colour, ss=1
[y, x, z] ~ 1
[y, x, z] ~ 1, robust=trim(0.1)
[y, x, z] ~ 1, robust=rank
[y, x, z] ~ colour, robust=trim
[x > 0, z > 0] ~ 1
y ~ time | arm, id=subject
y ~ time | dose, id=subject, robust=trim
y ~ time * arm | site, id=subject, freq=copies
y ~ arm * dose * site, robust=trim
y ~ arm / dose, robust=trim
y ~ dose | site, where=not (site == "north" and dose == "d2")
y ~ dose | site, where=not (site == "north" and dose == "d1"), variance=equal
y ~ x + dose | site, where=not (site == "north" and dose == "d1")
y ~ x + dose | site, where=not (site == "north" and dose == "d3")
y ~ arm | site + dose, where=not (site == "north" and dose == "d3" and arm == "control")
y ~ dose, posthoc=dunnett, alternative=greater
y ~ x | time, se=cluster(subject)
y ~ x:z + z + arm:x + offset(w) - 1
y ~ 0 + dose + x
y ~ x + I(2 * x) + grade + (z > 0)
log(y) ~ poly(x, 2) + ns(z, df=3) + scale(w), where=site == "north", freq=w
y ~ bs(x, 4) + cut(z, [-Inf, 0, 1, Inf]) + relevel(dose, "d2") + rank(z), freq=copies
y ~ I(z - mean(z)) * arm + pmax(x, 0, na.rm=TRUE) + pnorm(z, 1, 2), freq=w, weights=copies
y ~ factor(100000 * w) + ifelse(x > 0, colour, "Zero") + as.numeric(grade)
y ~ x, where=subject + 1 in 1:60 and colour not in ["red"] and grade >= "middle" and third < "c"
y ~ 1 | site, population=ifelse(site == "north", 500, 900)
won ~ 1 | site, event="no", test=lrt
won ~ x + arm, event="no"
won ~ arm | site, where=won == "yes" or arm == "control"
won ~ arm, null=0.1, test=lrt, alternative=greater
won ~ arm, null=-0.1, test=wald
won ~ arm, test=exact, where=subject < 12
copies of 3 ~ x + arm | site
cbind(copies, w) ~ x, family=quasibinomial, se=hc1
copies of 3 ~ arm
copies of 3 ~ 1 | site
437 of 980 ~ 1
[12, 30] of [50, 60] ~ ["b", "A"]
visits ~ x + offset(log(w)), family=poisson, se=cluster(g)
visits ~ x + arm | site, family=negbin
visits ~ x, family=negbin, test=lrt
visits ~ x, family=quasipoisson, test=lrt
y ~ x, family=gamma(log), weights=w
y ~ x, family=inverse_gaussian
y ~ x, family=gaussian(log), se=hc3
y ~ x, method=theil_sen
y ~ x, method=lms, boot=none
y ~ x + offset(z), robust=huber
~ x + y + grade + arm
~ colour + dose + arm
~ x + y + z | site, given=w
~ x + y, method=kendall, where=subject < 15
~ tied + tied2, method=kendall
y ~ arm, boot=percentile({DRAWS})
y ~ arm, boot=t({DRAWS}), robust=trim
y ~ 1, boot=bca({DRAWS}), null=3.5
y ~ time, id=subject, boot=bca({DRAWS})
y ~ x, boot=percentile({DRAWS}), se=cluster(g)
y ~ x, boot=wild({DRAWS})
~ x + y, boot=t({DRAWS})
y ~ arm, robust=median, boot=percentile({DRAWS})
y ~ dose, robust=huber, boot=percentile({DRAWS})
y ~ arm, test=permutation({DRAWS})
y ~ 1, test=permutation({DRAWS}), null=3.5
y ~ time, id=subject, test=permutation({DRAWS})
y ~ dose, test=permutation({DRAWS}), posthoc=none
~ z + y, test=permutation({DRAWS})
y ~ z, test=permutation({DRAWS})
y ~ x + z, test=permutation({DRAWS}), alternative=less
y ~ site, robust=rank, test=permutation({DRAWS})
y ~ 1, robust=rank, test=permutation({DRAWS}), null=3.4
won ~ site, test=permutation({DRAWS})
y ~ x | site, robust=trim(0.2), boot=percentile({DRAWS})
~ x + y | site, boot=percentile({DRAWS})
won ~ arm, boot=percentile({DRAWS})
won ~ x, boot=bca({DRAWS})
y ~ arm, robust=trim, boot=winsorized({DRAWS})
y ~ x | site, robust=rank, alternative=greater, ci=0.9
tied ~ w, robust=rank
y ~ x, robust=quantile(0.8), se=cluster(g)
"""

NAMES = ["if", "a b", "back`tick", 'quo"te', "sla\\sh", "größe", "...", "d", "weight", "level", "c", "TRUE", "1st"]
LEVELS = ['"); stop("text ran', "back\\slash", "new\nline", "Émile", "zebra", "Zoo", "#it's", "😀", "_x"]


def quoted(name):
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def awkward():
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.normal(size=(90, len(NAMES))).round(3), columns=NAMES)
    return frame.assign(function=LEVELS * 10, y=["u", "V"] * 45)


def of_names():
    load, (first, *others) = 'data "it\'s \\"odd\\" é.csv"', map(quoted, NAMES)
    yield Case(f"{first} ~ {' + '.join(others)} + function + y", load)
    yield Case(f"{first} ~ ., weights=abs(weight)", load)
    yield Case(f"{others[0]} ~ function | y", load)
    yield Case(f"{others[1]} ~ y | function, robust=trim", load)
    yield Case(f"[{', '.join(others[:4])}] ~ y", load)
    yield Case(f"~ {' + '.join(others[:5])} + y, given=d", load)
    yield Case("function ~ d", load)
    yield Case("d ~ y, where=function not in out", load, parameters={"out": LEVELS[:3]})
    yield Case("cells ~ y,\n  where=function != '#it\\'s' # stop()", f"{load}\nlet cells = c * k^2", None, {"k": -2})
    yield Case(f"{first} ~ function + y", "", awkward())


def of_loading(folder):
    """Writes the files that the cases read."""
    frame = table()
    frame.to_csv(folder / "table.csv", index=False)
    awkward().to_csv(folder / 'it\'s "odd" é.csv', index=False)
    small = frame[["y", "x", "arm", "dose"]].round(3).assign(day=pd.date_range("2020-01-01", periods=len(frame)))
    small["arm"] = small["arm"].replace("treated", "Éther")
    spec = 'y ~ x + arm + day, where=day >= "2020-01-20"'

    def text(name, content, options="", encoding="utf-8"):
        (folder / name).write_bytes(content.encode(encoding))
        return Case(spec, f'data "{name}"{options}')

    plain = small.to_csv(index=False)
    lines = plain.splitlines(keepends=True)
    yield text("euro.csv", small.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y"), "", "cp1252")
    yield text("marked.tsv", small.to_csv(sep="\t", na_rep="-99"), ', na=["-99"]', "utf-8-sig")
    yield text("wide.txt", small.to_csv(sep="\t", index=False, date_format="%m/%d/%Y %I:%M %p"), "", "utf-16")
    yield text("spaces.txt", small.to_csv(sep=" ", index=False, na_rep="NA"))
    yield text(
        "titled.csv", "".join(["A title\n\n", *lines[:40], ",,,,\n", *lines[40:], "\nA footnote\n"]), ", omit=30"
    )
    (folder / "packed.csv.gz").write_bytes(gzip.compress(plain.encode()))
    yield Case(spec, 'data "packed.csv.gz"')
    small.to_csv(folder / "zipped.csv.zip", index=False)
    yield Case(spec, 'data "zipped.csv.zip"')
    for part in (0, 1):
        small[part::2].to_csv(folder / f"part{part}.csv", index=False)
    yield Case(spec, 'data "part*.csv"')
    yield Case(spec, f'data """\n{plain}"""')
    yield Case("V1 ~ V2", 'data """\n$1200.5;a\n$1,300;b\n$90;a\n$75;b\n$80;b\n""", header=FALSE, decimal="."')
    yield Case("y ~ 1", "data empty(50)\nlet i = 1:n(), unused = 2, y = sqrt(i)\nlet y = y + i %% 3")
    yield Case("y ~ g", 'data empty(50)\nlet y = rnorm(n()), g = ifelse(runif(n()) < 0.5, "a", "b")')
    yield Case("y ~ arm", 'data "table.csv"\nset ci=0.8, robust=trim(0.1), where=x > -1')
    yield Case("m, ci=0.8", 'data "table.csv"\nlet y = log(y)\nm = y ~ x\nlet x = 0')
    yield Case("y ~ x, data=first", 'first = data "table.csv"\ndata "euro.csv"')

    typed = small.assign(dose=pd.Categorical(small["dose"], ["d3", "d1", "d2"]), late=small["x"] > 0)
    spec = spec.replace("x + arm", "late + arm + dose")
    yield Case(spec, "", typed)
    typed.to_parquet(folder / "typed.parquet")
    typed.to_excel(folder / "typed.xlsx", sheet_name="the data", startrow=2, startcol=1, index=False)
    typed.to_excel(folder / "typed.ods", engine="odf", index=False)
    typed.to_json(folder / "typed.json", orient="records", date_format="iso")
    typed.to_json(folder / "typed.jsonl", orient="records", lines=True, date_format="iso")
    typed.to_stata(folder / "typed.dta", version=118, write_index=False)
    yield from (Case(spec, f'data "typed.{suffix}"') for suffix in ("parquet", "xlsx", "ods", "json", "jsonl", "dta"))
    import pyreadstat

    labels = {"dose": {0: "d3", 1: "d1", 2: "d2"}}
    pyreadstat.write_sav(typed.assign(dose=typed["dose"].cat.codes), folder / "typed.sav", variable_value_labels=labels)
    yield Case(spec, 'data "typed.sav"')


def every(folder):
    """Of the generated specs, those that modelspec refuses are left out: it has no numbers for them."""
    written = [*of_loading(folder), *of_names(), *(Case(line, GRADE) for line in SPECS.strip().splitlines())]
    session, generated = modelspec.Session(), []
    (folder / "load.mspec").write_text(GRADE)
    session.run_file(folder / "load.mspec")
    for case in of_methods():
        with contextlib.suppress(modelspec.Error):
            session.run(case.spec)
            generated.append(case)
    return [*written, *generated]
