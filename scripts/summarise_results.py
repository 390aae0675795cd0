"""Print results/README.md from the trials in target/results/. scripts/build-results runs it."""

import csv
import io
import os
import random
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, mean

from trials import BEST_KNN, TRIALS, Row, default_runs, latentloc, metrics, read, table, write


def errors_by_method(plan: str) -> dict[str, dict[str, float]]:
    errors: dict[str, dict[str, float]] = {}
    for row in read(TRIALS / plan / "summary.csv"):
        method = row["method"].removesuffix(".toml").replace("all-parts", "all parts").replace("/", " ")
        errors.setdefault(method, {})[row["dataset"]] = float(row["mean_3d"])
    return errors


def against_best_knn(errors: dict[str, dict[str, float]]) -> str:
    def row(method: str, found: dict[str, float]) -> list[str]:
        ratios = [found[name] / bar for name, bar in BEST_KNN.items()]
        of_nine = [ratio for name, ratio in zip(BEST_KNN, ratios, strict=True) if name != "uminho"]
        return [
            method,
            *(f"{found[name]:.2f}" for name in BEST_KNN),
            f"{geometric_mean(ratios):.3f}",
            f"{geometric_mean(of_nine):.3f}",
            f"{max(ratios):.3f}",
        ]

    rows = [row(*item) for item in ({"best known kNN": BEST_KNN} | errors).items()]
    return table(["", *BEST_KNN, "ratio", "without uminho", "worst"], rows)


def accuracy() -> str:
    def alone(run: Path) -> float:
        return float(metrics(run)["network_alone"]["mean_3d"])

    errors = errors_by_method("accuracy")
    network = {name: mean(map(alone, default_runs(name))) for name in BEST_KNN}
    return against_best_knn(
        {"default": errors.pop("default"), "its first network alone": network} | errors | errors_by_method("baselines")
    )


def five_seeds() -> str:
    (row,) = read(TRIALS / "five-seeds/summary.csv")
    error = float(row["mean_2d"])
    hits_pct = float(row["building_floor_pct"])
    return (
        f"Over [five seeds](five-seeds/summary.md), the default has a `mean_2d` of {error:.2f} on `uji`,\n"
        f"and gets {hits_pct:.1f}% of buildings and floors right."
    )


def parts() -> str:
    errors = errors_by_method("ablation") | errors_by_method("accuracy")
    without_and_with = {
        "radio map": ("without radio-map", "all parts"),
        "neighbours, with no radio map": ("without radio-map-or-neighbours", "without radio-map"),
        "lost and stray readings": ("without lost-and-stray-readings", "all parts"),
        "phone changes": ("without phone-changes", "all parts"),
        "blending": ("without blending", "all parts"),
        "decoder": ("without decoder", "all parts"),
        "tuning the fusion": ("all parts", "with tuning"),
        "three networks in place of one": ("with tuning", "default"),
    }
    rows = []
    for part, (lacking, having) in without_and_with.items():
        ratios = [errors[lacking][name] / errors[having][name] for name in BEST_KNN]
        rows.append([part, *(f"{ratio:.2f}" for ratio in ratios), f"{geometric_mean(ratios):.3f}"])
    return table(["", *BEST_KNN, "geometric mean"], rows)


def large() -> str:
    errors = errors_by_method("large")
    rows = [[method, *(f"{error:.2f}" for error in found.values())] for method, found in errors.items()]
    return table(["", *(Path(survey).name for survey in errors["default"])], rows)


def confidence() -> str:
    def quarters(rows: list[Row]) -> float:
        located = sorted((row for row in rows if row["radius_90"]), key=lambda row: float(row["radius_90"]))
        errors, quarter = [float(row["error"]) for row in located], len(located) // 4
        return mean(errors[:quarter]) / mean(errors[-quarter:])

    figures: dict[str, tuple[Callable[[list[Row]], float], int]] = {
        "within `radius_90` (%)": (lambda rows: 100 * mean(float(row["within_radius"]) for row in rows), 1),
        "mean radius (m)": (lambda rows: mean(float(row["radius_90"]) for row in rows if row["radius_90"]), 1),
        "error with the smallest quarter of radii / with the largest": (quarters, 2),
        "`unfamiliar` (%)": (flagged, 1),
    }

    def scored(run: Path) -> list[Row]:
        return [row for row in read(run / "predictions.csv") if row["error"]]

    def validation_to_test(run: Path) -> float:
        figures = metrics(run)
        return float(figures["validation"]["mean_2d"] / figures["test"]["mean_2d"])

    runs = [[scored(run) for run in default_runs(name)] for name in BEST_KNN]
    rows = [
        [name, *(f"{mean(map(figure, seeds)):.{digits}f}" for seeds in runs)]
        for name, (figure, digits) in figures.items()
    ]
    ratios = [f"{mean(map(validation_to_test, default_runs(name))):.2f}" for name in BEST_KNN]
    return table(["", *BEST_KNN], [["validation error / test error", *ratios], *rows])


def flagged(rows: list[Row]) -> float:
    return 100 * mean(row["status"] != "ok" for row in rows if row["status"] != "no-signal")


def unfamiliar() -> str:
    folder, uji = TRIALS / "unfamiliar", Path(os.environ["LATENTLOC_DATA"], "uji")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    train, test = (read(next(uji.glob(f"{name}Data*"))) for name in ("training", "validation"))

    def percent(run: Path, rows: list[Row]) -> float:
        return flagged(list(csv.DictReader(io.StringIO(latentloc("predict", run, write(folder / "scans.csv", rows))))))

    names, generator = [name for name in test[0] if name.startswith("WAP")], random.Random(0)
    shuffled = [
        row | dict(zip(generator.sample(names, len(names)), map(row.__getitem__, names), strict=True)) for row in test
    ]
    rows = [
        [
            "Test scans with their readings shuffled among access points",
            f"{mean(percent(run, shuffled) for run in default_runs('uji')):.1f}",
        ]
    ]
    held_out: dict[str, Callable[[Row], bool]] = {
        "floor 2": lambda row: row["FLOOR"] == "2",
        "building 1": lambda row: row["BUILDINGID"] == "1",
    }
    for name, is_held in held_out.items():
        run, rest = (
            folder / name.replace(" ", "-"),
            write(folder / "rest.csv", [row for row in train if not is_held(row)]),
        )
        latentloc(
            "train",
            rest,
            "--out",
            run,
            "--device=cpu",
            "--set=data.test_fraction=0",
            "--set=train.members=1",
        )
        rows.append(
            [f"Test scans of {name}, which training left out", f"{percent(run, list(filter(is_held, test))):.1f}"]
        )
    return table(["UJIIndoorLoc", "`unfamiliar` (%)"], rows)


def main() -> None:
    machine = subprocess.run(["scripts/describe-machine"], capture_output=True, text=True, check=True).stdout.strip()
    print(f"""# Results

Written by `scripts/build-results`, from the plans in [`plans/`](plans). Each trial ran on one thread while
the other core was busy, so `fit_s` is only a rough guide.
{machine}

[What the autoencoder adds](autoencoder.md) has a page of its own, and timings are in [`speed/`](speed). Full tables,
with spreads and intervals: [accuracy](accuracy/summary.md), [baselines](baselines/summary.md), [variants and published
recipes](variants/summary.md), [ablation](ablation/summary.md), [large surveys](large/summary.md).

## Accuracy

Mean 3-D error (`mean_3d`) on each set's test split, in metres; a unit of `uji` is 0.766 m. Each is a mean over seeds
1 to 3, but the [scikit-learn baselines](../examples/baselines) in the last five rows have one seed.

The best known kNN is the lower of a kNN tuned on the test split itself and Table I of IEEE document 10332535. It was
not measured here, and was not checked against that paper. `ratio` is the geometric mean of a method's error divided
by that one, and `worst` the greatest. `uminho` is tested at its own surveyed points, so its ratios vary the most.

Two sets have no official split. `uminho` trains on its first three dates. `ilc-site1` is 571 of that site's 642 walks,
and a walk is tested on if the SHA-256 of its file's stem, as a number, is a multiple of 5.

{accuracy()}

{five_seeds()}

![Error on UJIIndoorLoc](accuracy/error_cdf-uji.png)

![Accuracy against training time](accuracy/accuracy_and_time.png)

## The recipe's parts

The same, with one part of the recipe left out or added at a time, over three seeds. `all parts` is one network with no
validation, so its fusion keeps the usual weights.

{against_best_knn(errors_by_method("ablation"))}

Each part on its own, as the error without it divided by the error with it:

{parts()}

## Large surveys

Two [simulated surveys](../scripts/simulate_large.py), with one network in place of three, and one seed. The square is
500 m wide with 5,041 positions, and the tower has 200 floors.

{large()}

## Confidence

The default model on the test splits, as a mean over the three seeds.

{confidence()}

The last two rows below are from one network and one seed. Scans with no signal are left out.

{unfamiliar()}""")


if __name__ == "__main__":
    main()
