"""Write two large simulated surveys for results/plans/large.toml: simulate_large.py FOLDER

A level is log-distance path loss, plus the loss through floors, shadowing that is smooth in space, the
phone's bias and noise. Training scans lie on a grid, and test scans anywhere between.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DBM_AT_ONE_METRE = -38.0
PATH_LOSS_DB_PER_DECADE = 30.0
STOREY_M = 3.7
FLOOR_DB = 12.0
SHADOWING_DB = 4.0
SHADOWING_WAVES = 8
PHONE_BIAS_DB = 3.0
NOISE_DB = 3.0
SENSITIVITY_DBM = -92.0
MISSED_SHARE = 0.1
SCANS_PER_POSITION = 3
TEST_SCANS = 2000


@dataclass(frozen=True)
class Site:
    side_m: float
    floors: int
    grid_lines: int
    access_points_per_floor: int


SITES = {
    "square": Site(side_m=500, floors=1, grid_lines=71, access_points_per_floor=600),
    "tower": Site(side_m=30, floors=200, grid_lines=5, access_points_per_floor=4),
}


def on_every_floor(site: Site, xy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows of x, y and floor. `xy` has each floor's points in turn."""
    return np.column_stack([xy, np.repeat(np.arange(site.floors), len(xy) // site.floors)])


def mean_levels(site: Site, points: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """[points, access points] in dBm, for access points that are placed at random."""
    sources = on_every_floor(site, rng.uniform(0, site.side_m, (site.floors * site.access_points_per_floor, 2)))
    columns = []
    for source in sources:
        dx, dy, floors = (points - source).T
        distance_m = np.sqrt(dx**2 + dy**2 + (STOREY_M * floors) ** 2).clip(min=1)
        loss_db = PATH_LOSS_DB_PER_DECADE * np.log10(distance_m) + FLOOR_DB * np.abs(floors)
        # Radians a metre along x and y, and radians a floor.
        waves = rng.normal(0, [[0.25], [0.25], [3.0]], (3, SHADOWING_WAVES))
        phases = points @ waves + rng.uniform(0, 2 * np.pi, SHADOWING_WAVES)
        shadow = np.cos(phases).sum(1) * np.sqrt(2 / SHADOWING_WAVES)
        columns.append(DBM_AT_ONE_METRE - loss_db + SHADOWING_DB * shadow)
    return np.column_stack(columns)


def write_survey(site: Site, folder: Path) -> None:
    rng = np.random.default_rng(1)
    lines = (np.arange(site.grid_lines) + 0.5) * site.side_m / site.grid_lines
    grid = np.array([[x, y] for x in lines for y in lines])
    train = on_every_floor(site, np.tile(grid, (site.floors * SCANS_PER_POSITION, 1)))
    test = on_every_floor(site, rng.uniform(0, site.side_m, (TEST_SCANS, 2)))
    points = np.vstack([train, test]).round(2)

    levels = mean_levels(site, points, rng)
    levels += rng.normal(0, PHONE_BIAS_DB, (len(points), 1)) + rng.normal(0, NOISE_DB, levels.shape)
    is_heard = (levels >= SENSITIVITY_DBM) & (rng.random(levels.shape) >= MISSED_SHARE)
    table = pd.DataFrame(np.where(is_heard, levels.round(), 100).astype(int)).add_prefix("WAP")
    table = table.assign(x=points[:, 0], y=points[:, 1], floor=points[:, 2].astype(int))
    folder.mkdir(parents=True, exist_ok=True)
    table[: len(train)].to_csv(folder / "train.csv", index=False)
    table[len(train) :].to_csv(folder / "test.csv", index=False)


def main() -> None:
    for name, site in SITES.items():
        write_survey(site, Path(sys.argv[1], name))


if __name__ == "__main__":
    main()
