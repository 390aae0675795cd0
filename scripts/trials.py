"""Reading the trials in target/results/, for the scripts that summarise them."""

import csv
import gzip
import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

TRIALS = Path("target/results")
# Mean 3-D error: the lower of a kNN tuned on the test split and Table I of IEEE document 10332535.
BEST_KNN = {
    "uji": 6.497,
    "tampere": 7.535,
    "tut1": 4.43,
    "tut6": 1.743,
    "dsi1": 3.463,
    "lib1": 2.401,
    "sod-cetc331": 2.370,
    "sod-hcxy": 1.433,
    "ilc-site1": 5.870,
    "uminho": 1.218,
}

Row = dict[str, str]


def read(path: Path) -> list[Row]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        return list(csv.DictReader(file))


def latentloc(*arguments: str | Path) -> str:
    return subprocess.run(["target/release/latentloc", *arguments], capture_output=True, text=True, check=True).stdout


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    names = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in [names, ["---"] + ["---:"] * (len(names) - 1), *rows])


def default_runs(dataset: str) -> list[Path]:
    return sorted((TRIALS / "accuracy/trials" / dataset / "default").iterdir())


def metrics(run: Path) -> Any:
    return json.loads((run / "metrics.json").read_text())


def write(path: Path, rows: list[Row]) -> Path:
    with path.open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path
