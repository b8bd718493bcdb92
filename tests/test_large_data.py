"""Data read in batches, on one machine or several, give the numbers of the same data in memory."""

import os

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

import modelspec
from modelspec.data import batched, parts, readers
from modelspec.design import stream
from tests.contract.specs import examples, table

# Sorted, so that levels and strata first appear in late batches; with gaps, one of them a whole batch long.
DATA = table().sort_values(["site", "dose", "colour"], ascending=False).reset_index(drop=True)
DATA.loc[[3, 100, *range(32, 48)], "y"] = np.nan
DATA["late"] = np.where(DATA.index < 150, DATA["w"] % 2, 7)
STREAMED = [e for e in examples() if e.method.shape.streams and "id" not in e.options and not e.method.boot]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    for k in range(3):
        DATA[64 * k : 64 * (k + 1)].to_parquet(folder / f"{k}.parquet", row_group_size=16)
    DATA.drop(columns="grade").to_csv(folder / "all.csv", sep=";", decimal=",", index=False)
    return folder


@pytest.fixture(autouse=True)
def passes(monkeypatch):
    """Makes these few rows count as large, and records each streamed pass."""
    for module, name, size in [(batched, "COMFORTABLE", 0), (parts, "BATCH_ROWS", 16), (parts, "PIECE_ROWS", 32)]:
        monkeypatch.setattr(module, name, size)
    monkeypatch.setattr(parts, "PIECE_BYTES", 4000)
    monkeypatch.setattr(readers, "LARGE_TEXT", 0)
    monkeypatch.setattr(stream, "_SAMPLE", 2)
    made, reduce = [], stream.Stream.reduce
    monkeypatch.setattr(stream.Stream, "reduce", lambda *arguments: made.append(1) or reduce(*arguments))
    return made


def assert_same(spec, large, tolerance=1e-10, **options):
    ours, whole = modelspec.run(spec, large, **options).to_dict(), modelspec.run(spec, DATA).to_dict()
    assert [ours[key] for key in ("method", "n", "dropped", "missing")] == [
        whole[key] for key in ("method", "n", "dropped", "missing")
    ]
    assert whole["tables"].keys() - ours["tables"].keys() <= {"residuals", "quantiles", "robust"}
    for name, rows in ours["tables"].items():
        for row, wanted in zip(rows, whole["tables"][name], strict=True):
            for key, cell in row.items():
                assert cell == (
                    pytest.approx(wanted[key], rel=tolerance, abs=1e-12) if isinstance(cell, float) else wanted[key]
                ), (name, key)


@pytest.mark.parametrize("bar", ["", " | site"])
@pytest.mark.parametrize("example", STREAMED, ids=str)
def test_every_method_that_streams_agrees_with_memory(example, bar, folder):
    assert_same(example.spec(bar), folder / "*.parquet", tolerance=1e-7)


SPECS = [
    "y ~ x * dose + poly(z, 2), weights=w, se=hc3, where=x > -1",
    "y ~ x + colour | site + arm, se=cluster(g)",
    "y ~ x + I(2 * x) + I(1e9 + z)",
    "y ~ late",
    'let k = factor(w, labels=["a", "b", "c"])\nlet x = x - mean(x)\nlet x = 2 * x\ny ~ k + x, where=dose != "d1"',
    "y ~ dose, freq=w, variance=equal",
    "visits of (visits + w) ~ x + arm",
    "y ~ x + dose | cut(subject, [-1, 2, 50, 100])",
]


@pytest.mark.parametrize("file", ["*.parquet", "all.csv"])
@pytest.mark.parametrize("spec", SPECS)
def test_let_where_strata_and_late_levels(spec, file, folder, passes):
    assert_same(spec, folder / file, tolerance=1e-7 if "of" in spec or "1e9" in spec else 1e-10)
    assert passes


def test_numbers_alone_take_one_pass(folder, passes):
    modelspec.run("x ~ z + subject", folder / "*.parquet")
    assert len(passes) == 1


@pytest.mark.parametrize(
    "spec", ["y ~ arm, robust=trim", "m = y ~ x\ndiagnose m", "y ~ time, id=subject", "show sd(x)"]
)
def test_what_cannot_stream_loads_its_columns(spec, folder):
    assert_same(spec, folder / "*.parquet")


def test_what_cannot_stream_or_fit_is_refused_with_its_size(folder, monkeypatch):
    monkeypatch.setattr(batched.Batched, "rows", 10**13)
    with pytest.raises(modelspec.DataError, match=r"(?s)GB of memory.*read in batches"):
        modelspec.run("y ~ arm, robust=trim", folder / "*.parquet")


def test_a_fault_in_a_late_batch_names_its_place(tmp_path):
    (tmp_path / "d.csv").write_text("y,x\n" + "".join(f"{k % 7}.5,{'oops' if k == 1500 else k}\n" for k in range(2000)))
    with pytest.raises(modelspec.DataError, match=r"row 1,502 of the file"):
        modelspec.run("y ~ x", tmp_path / "d.csv")


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster, set_as_default=False) as made:
        yield made


def test_a_cluster_gives_the_numbers_of_one_machine(client, folder):
    import dask.dataframe as dd

    assert_same(SPECS[0], folder / "*.parquet", client=client)
    assert_same(SPECS[1], dd.from_pandas(DATA, npartitions=4), client=client)
    assert_same("y ~ dose", dd.from_pandas(DATA, npartitions=4))


@pytest.mark.parametrize(
    "spec",
    [
        "y ~ arm, robust=trim, boot=bca(2999)",
        "y ~ x + z, boot=percentile(2999)",
        "won ~ x, boot=t(99)",
        "y ~ dose, test=permutation(4999)",
        "y ~ x, robust=trim, boot=percentile(499)",
        "simulate y ~ arm, n=20, reps=20000",
    ],
)
def test_a_cluster_makes_the_draws_of_one_machine(spec, client):
    with get_task_stream(client) as tasks:
        assert_same(spec, DATA, client=client)
    assert tasks.data


def test_the_command_line_takes_a_scheduler_and_a_spec_cannot(client, folder, capsys):
    from modelspec.cli.main import main

    arguments = ["run", "-e", "y ~ x", "--data", str(folder / "*.parquet")]
    assert main([*arguments, "--scheduler", client.scheduler.address]) == 0
    spread = capsys.readouterr().out
    assert main(arguments) == 0
    assert spread == capsys.readouterr().out
    with pytest.raises(modelspec.SpecError, match="no option `scheduler`"):
        modelspec.run('set scheduler="x"')


def test_a_worker_killed_midway_changes_nothing(client, tmp_path):
    import dask.dataframe as dd

    flag = tmp_path / "killed"

    def die_once(partition):
        if 100 in partition.index and not flag.exists():
            flag.touch()
            os._exit(1)
        return partition

    assert_same(SPECS[0], dd.from_pandas(DATA, npartitions=6).map_partitions(die_once, meta=DATA[:0]), client=client)
    assert flag.exists()


def test_a_pattern_of_small_files_is_simply_loaded(folder, monkeypatch, passes):
    monkeypatch.setattr(batched, "COMFORTABLE", 10**8)
    assert "residuals" in modelspec.run("y ~ x", folder / "*.csv").tables
    assert not passes
