"""What the baselines share: reading the tables, tuning on the validation part, and writing answers.

Each is run as `python3 NAME.py TRAIN TEST OUT SEED`. It fits one model for the coordinates and one for the floor.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import ParameterGrid

NAMES = ["building", "floor", "room"]
NOT_LEVELS = ["scan", "x", "y", *NAMES, "device", "trace", "time", "part"]
# Levels above the weakest are raised to one of these powers; e is the "powed" form.
EXPONENTS = [1.0, np.e]
FLOOR_HEIGHT_M = 3.7

# From a seed and one choice of settings to a scikit-learn model.
Make = Callable[..., Any]


def run(regressor: Make, classifier: Make, grid: dict[str, list[Any]], max_scans: int | None = None) -> None:
    """`max_scans` bounds the scans that are learnt from, for a model whose time grows faster than they do."""
    train_file, test_file, out, seed = sys.argv[1:5]
    train, test = (pd.read_csv(file, dtype=dict.fromkeys(["scan", *NAMES], str)) for file in (train_file, test_file))
    levels = [column for column in train if column not in NOT_LEVELS]
    names = [column for column in NAMES if column in train and (column != "room" or "x" not in train)]
    axes = [column for column in ("x", "y") if column in train]
    train = train.dropna(subset=names + axes).drop_duplicates(levels + names + axes)
    floor_dbm = np.nanmin(train[levels].to_numpy()) - 1

    def inputs(scans: pd.DataFrame, exponent: float) -> NDArray[np.float32]:
        above = np.nan_to_num(scans[levels].to_numpy("f4") - floor_dbm).clip(0)
        return np.asarray((above / 50) ** exponent, "f4")

    def answer(known: pd.DataFrame, asked: pd.DataFrame, exponent: float, **settings: Any) -> pd.DataFrame:
        known = known.sample(min(len(known), max_scans or len(known)), random_state=int(seed))
        fitted_on, applied_to = inputs(known, exponent), inputs(asked, exponent)
        answers = asked[["scan"]].copy()
        if axes:
            points = known[axes].to_numpy()
            centre, size = points.mean(0), points.std(0).max()
            model = regressor(int(seed), **settings).fit(fitted_on, (points - centre) / size)
            answers[axes] = model.predict(applied_to) * size + centre
        if names:
            # One class for each floor of each building.
            classes, storeys = pd.MultiIndex.from_frame(known[names]).factorize()
            picks = np.zeros(len(asked), int)
            if len(storeys) > 1:
                picks = classifier(int(seed), **settings).fit(fitted_on, classes).predict(applied_to)
            answers[names] = np.array(storeys.tolist())[picks]
        return answers

    fit, validation = train[train.part == "fit"], train[train.part == "validation"]

    def error(choice: dict[str, Any]) -> float:
        answers = answer(fit, validation, **choice)
        is_wrong = (answers[names] != validation[names]).any(axis=1)
        squares = ((answers[axes] - validation[axes]) ** 2).sum(axis=1)
        return float(np.sqrt(squares + FLOOR_HEIGHT_M**2 * is_wrong).mean())

    choices = list(ParameterGrid({"exponent": EXPONENTS} | grid))
    best = min(choices, key=error) if len(validation) else choices[0]
    print("chose", best)
    answer(train, test, **best).to_csv(out, index=False)
