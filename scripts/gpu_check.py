"""Checks of latentloc on CUDA. See scripts/gpu-check."""

import argparse
import csv
import io
import json
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import peer
from harness import Latentloc, Table, step_times

PRESETS = [
    *("plain", "linear", "tied", "denoising", "sparse", "variational", "convolutional", "stacked"),
    *("contractive", "set"),
    *("no-autoencoder", "nowicki2017", "kim2018", "cnnloc2019", "latent-knn", "fast", "reference"),
]
SHORT = ["--steps", "300", "--set", "pretrain.steps=50", "--set", "baseline=false", "--set", "train.members=1"]


class CheckError(Exception):
    pass


def expect(condition: bool, found: str) -> str:
    if not condition:
        raise CheckError(found)
    return found


class Checks:
    """Each public method returns what it found, or raises CheckError."""

    def __init__(self, tool: Latentloc, data: Path, device: str, jobs: int) -> None:
        self.tool = tool
        self.data = data / "uji"
        self.device = device
        self.jobs = jobs

    def accuracy(self) -> str:
        runs = [self._train(self.data, "--seed", str(seed)) for seed in (1, 2, 3)]
        error, floors = (
            statistics.mean(self._metrics(run)["test"][name] for run in runs)
            for name in ("mean_2d", "building_floor_pct")
        )
        seconds = statistics.mean(self._metrics(run)["timings"]["fit_s"] for run in runs)
        found = f"mean_2d {error:.2f}, building_floor_pct {floors:.2f}, {seconds:.1f} s a fit"
        return expect(error <= 6.4 and floors >= 95.5, found)

    def portability(self) -> str:
        worst = 0.0
        for preset in ("default", "convolutional"):
            for trained_on in ("cpu", self.device):
                run = self.tool.train(self.data, "--preset", preset, "--device", trained_on, *SHORT).folder
                here, there = (self._predict(run, device) for device in ("cpu", self.device))
                for a, b in zip(here, there, strict=True):
                    expect(
                        (a["floor"], a["building"]) == (b["floor"], b["building"]), f"scan {a['scan']} changes floor"
                    )
                    worst = max(worst, math.hypot(*(float(a[axis] or 0) - float(b[axis] or 0) for axis in "xy")))
        return expect(worst <= 0.01, f"positions differ between devices by at most {worst:.4f}")

    def presets(self) -> str:
        """Every preset, as a graph and eagerly."""

        def difference(preset: str) -> float:
            graph, eager = (
                self._final_loss(self._train("demo", "--preset", preset, *SHORT, "--set", f"train.tuned={tuned}"))
                for tuned in ("true", "false")
            )
            expect(
                abs(graph / eager - 1) < 0.05, f"{preset} ends at loss {graph:.4f} as a graph and {eager:.4f} eagerly"
            )
            return abs(graph / eager - 1)

        with ThreadPoolExecutor(self.jobs) as pool:
            worst = max(pool.map(difference, PRESETS))
        return f"{len(PRESETS)} presets; final losses of graph and eager runs differ by at most {worst:.2%}"

    def resume(self) -> str:
        flags = ["demo", "--device", self.device, "--steps", "3000", "--set", "train.members=1"]
        unbroken, folder = self.tool.train(*flags).folder, self.tool.new_folder()
        command = [
            str(self.tool.binary),
            "train",
            *flags,
            "--out",
            str(folder),
            "--resume",
            "--checkpoint-every",
            "0.05",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            checkpoint = folder / "checkpoint.safetensors"
            while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_size > 100_000):
                time.sleep(0.01)
            process.send_signal(signal.SIGUSR1)
        expect(process.returncode == 75, f"SIGUSR1 gave status {process.returncode}")
        self.tool.run(*command[1:])
        a, b = (self._metrics(run)["test"]["mean_2d"] for run in (unbroken, folder))
        return expect(abs(a / b - 1) < 0.05, f"mean_2d {a:.3f} unbroken and {b:.3f} resumed")

    def memory(self) -> str:
        flags = ["--batch-size", "1000000", "--set=model.channels=1024,1024,1024", "--set=model.stride=1"]
        flags += ["--set=model.encoder=8"]
        try:
            self._train(self.data, *flags, *SHORT)
        except RuntimeError as error:
            last = str(error).strip().splitlines()[-1]
            return expect("out of memory" in last and "panicked" not in str(error), last)
        raise CheckError("the model fitted, so nothing was checked")

    def speed(self) -> str:
        """Reports the ratios; it fails only if the tools do not reach the same loss."""
        table = Table("batch", "tool", "ms a step", "times ours", "loss")
        survey = peer.Survey.read_with_numpy(next(self.data.glob("trainingData*")))
        for batch in (256, 32):
            step_times(self.tool, self.data, survey, self.device, batch, 2000, 3, table)
        return "\n\n" + table.markdown()

    def _train(self, *arguments: str | Path) -> Path:
        run = self.tool.train(*arguments, "--device", self.device)
        fallbacks = [line for line in run.notes.splitlines() if "without a CUDA graph" in line]
        expect(not fallbacks, f"{arguments}: {fallbacks}")
        expect(self._metrics(run.folder)["device"].startswith(self.device), "it ran on another device")
        return run.folder

    def _metrics(self, run: Path) -> Any:
        return json.loads((run / "metrics.json").read_text())

    def _final_loss(self, run: Path) -> float:
        rows = list(csv.DictReader((run / "history.csv").read_text().splitlines()))
        return statistics.mean(float(row["loss"]) for row in rows[-10:])

    def _predict(self, run: Path, device: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.tool.run("predict", run, self.data, "--device", device).output)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path, help="a folder that holds uji/")
    parser.add_argument("--out", type=Path, default=Path(), help="where to write gpu-check.md")
    parser.add_argument("--only", default="accuracy,portability,presets,resume,memory,speed")
    parser.add_argument("--device", default="cuda", help="cpu tries the checks themselves")
    parser.add_argument("--jobs", type=int, default=1, help="how many presets to check at once")
    args = parser.parse_args()
    libraries = str(Path(torch.__file__).parent / "lib")
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [libraries, os.environ.get("LD_LIBRARY_PATH")]))

    hardware = torch.cuda.get_device_name() if torch.cuda.is_available() and args.device != "cpu" else "no GPU"
    lines, failures = [f"# Checks on {args.device} ({hardware}), PyTorch {torch.__version__}\n"], 0
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(Latentloc(args.binary.resolve(), Path(scratch)), args.data.resolve(), args.device, args.jobs)
        for name in args.only.split(","):
            check: Callable[[], str] = getattr(checks, name)
            try:
                lines.append(f"- ok, {name}: {check()}")
            except (CheckError, RuntimeError) as error:
                lines.append(f"- FAILED, {name}: {error}")
                failures += 1
            print(lines[-1], flush=True)
            (args.out / "gpu-check.md").write_text("\n".join(lines) + "\n")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
