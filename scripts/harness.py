"""Running and timing latentloc, for speed.py and gpu_check.py."""

import csv
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import peer

# A child's peak memory starts at its parent's, so a small process has to stand in between.
MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Finished:
    seconds: float
    peak_mib: float
    output: str
    notes: str
    folder: Path = field(default_factory=Path)

    def metrics(self) -> Any:
        return json.loads((self.folder / "metrics.json").read_text())

    def step_ms(self) -> float:
        timings = self.metrics()["timings"]
        return float(1000 * timings["steps_s"] / timings["steps"])


def measure(*command: str | Path, keep_output: bool = True) -> Finished:
    output = subprocess.PIPE if keep_output else subprocess.DEVNULL
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *command], stdout=output, stderr=subprocess.PIPE, text=True, check=False
    )
    notes, _, figures = done.stderr.rstrip().rpartition("\n")
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{notes}")
    seconds, peak_mib = map(float, figures.split())
    return Finished(seconds, peak_mib, done.stdout or "", notes)


class Latentloc:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.binary, self.scratch, self.numbers = binary, scratch, itertools.count()

    def new_folder(self) -> Path:
        return self.scratch / f"run-{next(self.numbers)}"

    def run(self, *arguments: str | Path, keep_output: bool = True) -> Finished:
        return measure(self.binary, *arguments, keep_output=keep_output)

    def train(self, *arguments: str | Path) -> Finished:
        folder = self.new_folder()
        finished = self.run("train", *arguments, "--out", folder)
        finished.folder = folder
        return finished


class Table:
    def __init__(self, *header: str) -> None:
        self.rows = [header, ("---",) * len(header)]

    def add(self, *cells: object) -> None:
        self.rows.append(
            tuple(
                f"{cell:.3g}"
                if isinstance(cell, float) and cell < 100
                else f"{cell:.0f}"
                if isinstance(cell, float)
                else str(cell)
                for cell in cells
            )
        )
        print(*self.rows[-1], sep="  ", file=sys.stderr, flush=True)

    def markdown(self) -> str:
        return "".join(f"| {' | '.join(row)} |\n" for row in self.rows)


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def step_times(
    tool: Latentloc, data: Path, survey: peer.Survey, device: str, batch: int, steps: int, repeats: int, table: Table
) -> dict[str, float]:
    """Time the reference workload in latentloc and each PyTorch variant, in turn. Returns the medians."""

    def ours(*flags: str) -> tuple[float, float]:
        run = tool.train(
            data, "--preset=reference", f"--device={device}", f"--batch-size={batch}", f"--steps={steps}", *flags
        )
        history = csv.DictReader((run.folder / "history.csv").read_text().splitlines())
        return run.step_ms(), statistics.mean(float(row["loss"]) for row in history if int(row["step"]) > 0.8 * steps)

    # Every variant compiles the same method, and after eight compilations the rest would run eagerly.
    torch.compiler.reset()
    trainers = {name: peer.Trainer(survey, variant, device, batch) for name, variant in peer.variants(device).items()}
    probes = {name: trainer.warm_up() for name, trainer in trainers.items()}
    # Where bf16 is emulated, it would take most of the time only to come last.
    hopeless = [name for name in trainers if probes[name] > 2.5 * probes[peer.USUAL]]
    results: dict[str, list[tuple[float, float]]] = {}
    for _ in range(repeats):
        results.setdefault("latentloc", []).append(ours())
        results.setdefault("latentloc, plain tch", []).append(ours("--set=train.tuned=false"))
        for name in (name for name in trainers if name not in hopeless):
            trainers[name].reset()
            started = time.perf_counter()
            losses = trainers[name].fit(steps)
            results.setdefault(name, []).append(
                (1000 * (time.perf_counter() - started) / steps, statistics.mean(losses[int(0.8 * steps) :]))
            )

    medians = {name: statistics.median(ms for ms, _ in runs) for name, runs in results.items()}
    for name, runs in results.items():
        loss = statistics.mean(loss for _, loss in runs)
        table.add(batch, name, spread([ms for ms, _ in runs]), medians[name] / medians["latentloc"], loss)
        if abs(loss / results["latentloc"][0][1] - 1) > 0.1:
            raise RuntimeError(f"{name} does not reach latentloc's loss, so it is not the same work")
    for name in hopeless:
        table.add(batch, name, f"{probes[name]:.3g} (a few steps only)", probes[name] / medians["latentloc"], "")
    return medians
