"""Print results/autoencoder.md, from target/results/ and a few runs more. scripts/build-results runs it."""

import csv
import io
import json
import random
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean, mean

from trials import BEST_KNN, TRIALS, Row, default_runs, latentloc, metrics, read, table, write

FOLDER = TRIALS / "autoencoder"
LABELS = {"scan", "x", "y", "floor", "building", "room", "device", "trace", "time"}


def train(out: str, *arguments: str | Path) -> Path:
    latentloc("train", *arguments, "--out", FOLDER / out, "--device=cpu", "--threads=1", "--set=baseline=false")
    return FOLDER / out


def error(run: Path) -> float:
    return float(metrics(run)["test"]["mean_3d"])


def plain(dataset: str) -> Path:
    if not (FOLDER / dataset).exists():
        latentloc("convert", dataset, FOLDER / dataset)
    return FOLDER / dataset


def rebuilt() -> str:
    def row(name: str, digits: int) -> list[str]:
        means = (mean(metrics(run)["reconstruction"][name] for run in default_runs(dataset)) for dataset in BEST_KNN)
        return [f"`{name}`", *(f"{value:.{digits}f}" for value in means)]

    return table(["", *BEST_KNN], [row("heard_f1", 3), row("level_mae_db", 2)])


def samples(dataset: str) -> list[str]:
    def heard(rows: list[Row]) -> float:
        return mean(sum(bool(cell) for name, cell in row.items() if name not in LABELS) for row in rows)

    real = read(plain(dataset) / "train.csv")
    test = plain(dataset) / "test.csv"
    counts = []
    errors = []
    for model in default_runs(dataset):
        drawn = list(csv.DictReader(io.StringIO(latentloc("sample", model, f"--count={len(real)}"))))
        file = write(FOLDER / f"{dataset}-samples.csv", drawn)
        counts.append(heard(drawn))
        errors.append(error(train(f"{dataset}-knn-{model.name}", file, "--test", test, "--preset=knn")))
    on_survey = mean(map(error, (TRIALS / "accuracy/trials" / dataset / "knn").iterdir()))
    return [dataset, f"{heard(real):.1f}", f"{mean(counts):.1f}", f"{on_survey:.2f}", f"{mean(errors):.2f}"]


def summary_of(plan: str) -> list[Row]:
    return read(TRIALS / plan / "summary.csv")


def without_and_with_decoder() -> list[Row]:
    rows = {(row["dataset"], row["method"]): row for row in summary_of("ablation")}
    return [rows[dataset, method] for dataset in BEST_KNN for method in ("without/decoder.toml", "all-parts.toml")]


def pairs(rows: list[Row], names: tuple[str, str]) -> str:
    """From two rows for each data set: their errors, and the second's over the first's."""
    first, second = ([float(row["mean_3d"]) for row in rows[start::2]] for start in (0, 1))
    ratios = [after / before for before, after in zip(first, second, strict=True)]
    lines = [
        [name, *(f"{value:.2f}" for value in errors), ""] for name, errors in zip(names, (first, second), strict=True)
    ]
    lines.append(["ratio", *(f"{value:.3f}" for value in [*ratios, geometric_mean(ratios)])])
    return table(["", *(row["dataset"] for row in rows[::2]), "geometric mean"], lines)


def after_updates() -> str:
    rows = []
    for summary in summary_of("update")[1::2]:
        runs = sorted((TRIALS / "update/trials" / summary["dataset"] / "default").iterdir())
        changes = [json.loads((run / "parent.json").read_text()) for run in runs]
        counts = [mean(len(found[f"{kind}_access_points"]) for found in changes) for kind in ("gone", "new")]
        time = mean(metrics(run)["timings"]["fit_s"] / metrics(run / "parent")["timings"]["fit_s"] for run in runs)
        figures = [*counts, float(summary["coverage_90"])]
        rows.append([summary["dataset"], *(f"{value:.0f}" for value in figures), f"{time:.2f}"])
    return table(["", "access points gone", "appeared", "within `radius_90` (%)", "time / the parent's"], rows)


def labelled_update(dataset: str, what: str, is_new: Callable[[Row], bool]) -> list[str]:
    rows = read(plain(dataset) / "train.csv")
    old = write(FOLDER / f"{dataset}-old.csv", [row for row in rows if not is_new(row)])
    new = write(FOLDER / f"{dataset}-new.csv", list(filter(is_new, rows)))
    parents = []
    children = []
    for seed in (1, 2, 3):
        parent = train(f"{dataset}-parent-{seed}", old, f"--seed={seed}", "--set=data.test_fraction=0")
        parents.append(parent)
        children.append(train(f"{dataset}-child-{seed}", new, "--from", parent, "--test", plain(dataset) / "test.csv"))
    errors = [
        mean(metrics(run)["parent"]["mean_3d"] for run in children),
        mean(map(error, children)),
        mean(map(error, default_runs(dataset))),
    ]
    child_s, parent_s = (mean(metrics(run)["timings"]["fit_s"] for run in runs) for runs in (children, parents))
    return [f"{dataset}: {what}", *(f"{value:.2f}" for value in [*errors, child_s / parent_s])]


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for dataset in ("uji", "dsi1", "tut1", "sod-cetc331"):
        plain(dataset)
    updates: list[tuple[str, str, Callable[[Row], bool]]] = [
        ("uji", "floor 2", lambda row: row["floor"] == "2"),
        ("sod-cetc331", "floor 2", lambda row: row["floor"] == "2"),
        ("dsi1", "a quarter of the positions", lambda row: random.Random(row["x"] + row["y"]).random() < 0.25),
    ]
    with ThreadPoolExecutor(2) as pool:
        updated = pool.map(lambda update: labelled_update(*update), updates)
        sampled = pool.map(samples, ["dsi1", "tut1", "uji"])
        narrow = pool.submit(train, "narrow", "dsi1", "--set=model.encoder=256,128,2")
    narrow_alone = metrics(narrow.result())["network_alone"]["mean_3d"]
    print(f"""# What the autoencoder adds

Written by `scripts/build-results`, on the machine of [the other results](README.md). Errors are `mean_3d` on the test
split, in metres; a unit of `uji` is 0.766 m.
[The variants notebook](../notebooks-export/variants.md#where-does-the-autoencoder-help)
draws the intervals, from the full tables: [all labels](ablation/summary.md), [few labels](unlabelled/summary.md) and
[updates](update/summary.md).

## With all labels

One network of the default recipe with its radio map and neighbours, over three seeds ([plan](plans/ablation.toml)).

{pairs(without_and_with_decoder(), ("no decoder", "with it"))}

## With few labels

One scan keeps its label at a fifth of the positions. Both rows take the same steps, over two seeds
([plan](plans/unlabelled.toml)).

{pairs(summary_of("unlabelled"), ("the other scans left out", "the other scans unlabelled"))}

## Rebuilt scans

The default model on the test scans, over three seeds.
[The manual](../docs/autoencoder.md#rebuilt-scans) defines the figures.

{rebuilt()}

With a code of two numbers (`model.encoder=256,128,2`, one seed), the default model's error on `dsi1` is
{error(narrow.result()):.2f} m, and that of its first network alone {narrow_alone:.2f} m.

## Samples

As many samples as the survey has training scans, from the default model, over three seeds. The `knn` preset is tuned
and trained on the one or the other, and tested on the real test scans.

{table(["", "access points in a training scan", "in a sample", "kNN on the survey", "kNN on samples"], sampled)}

## Updating with unlabelled scans

Half of the test split, with no labels, updates the default model. The other half is scored, over three seeds
([plan](plans/update.toml)). **These figures are not comparable with the headline ones.**

{pairs(summary_of("update"), ("before", "after"))}

{after_updates()}

## Updating with labelled scans

The parent is trained without some of the survey, and then updated with it. Means of three seeds.

{table(["the new scans", "before", "after", "trained afresh on all", "time / the parent's"], updated)}""")


if __name__ == "__main__":
    main()
