"""Time latentloc beside PyTorch, pandas and scikit-learn, and write results/speed/.

    LATENTLOC_DATA=... scripts/python scripts/speed.py [SECTION...]

Run it on a quiet machine, and compare figures only within one section.
"""

import gzip
import os
import platform
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from sklearn.neighbors import NearestNeighbors

import peer
from harness import Finished, Latentloc, Table, measure, spread, step_times

ROOT = Path(__file__).resolve().parent.parent
REPEATS = 3
VARIANTS = ["default", "plain", "linear", "tied", "denoising", "sparse", "variational", "convolutional", "stacked"]
READ_CSV = (
    "import sys, time, pandas; t = time.perf_counter(); pandas.read_csv(sys.argv[1]); print(time.perf_counter() - t)"
)


class Sections:
    """Each public method times one thing. Its docstring is the method, and heads its table."""

    def __init__(self, scratch: Path, data: Path) -> None:
        self.tool, self.scratch, self.data = Latentloc(ROOT / "target/release/latentloc", scratch), scratch, data
        self.uji = scratch / "uji"
        self.uji.mkdir()
        for path in (data / "uji").iterdir():
            content = path.read_bytes()
            (self.uji / path.name.removesuffix(".gz")).write_bytes(
                gzip.decompress(content) if path.suffix == ".gz" else content
            )
        self.train_file, self.test_file = self.uji / "trainingData.csv", self.uji / "validationData.csv"

    @cached_property
    def _survey(self) -> peer.Survey:
        return peer.Survey.read_with_numpy(self.train_file)

    @cached_property
    def _default_run(self) -> Finished:
        return self.tool.train(self.uji, "--device=cpu")

    def _repeated(self, source: Path, scans: int) -> Path:
        header, *rows = source.read_text().splitlines(keepends=True)
        path = self.scratch / f"{source.stem}-{scans}.csv"
        with path.open("w") as file:
            file.write(header)
            file.writelines(rows[index % len(rows)] for index in range(scans))
        return path

    def step(self) -> Table:
        """Milliseconds a step of the reference workload on UJIIndoorLoc: median and range of 3 runs of
        500 steps. latentloc's is the `steps_s` of a real `train`. Compiling is left out of PyTorch's.
        The loss is the mean over the last fifth of the steps."""
        table = Table("batch", "tool", "ms a step", "times ours", "loss")
        for batch in (256, 32):
            medians = step_times(self.tool, self.uji, self._survey, "cpu", batch, 500, REPEATS, table)
            network = peer.Network(len(np.unique(self._survey.where, axis=0)))
            products = [peer.products_ms(network, batch, 500) for _ in range(REPEATS)]
            ratio = statistics.median(products) / medians["latentloc"]
            table.add(batch, "the dense products alone, in PyTorch", spread(products), ratio, "")
        return table

    def process(self) -> Table:
        """Whole processes, on UJIIndoorLoc unless said, from files to metrics and plots, a run each; `predict` of one
        scan from a cold start is the median of 3. PyTorch's compiled job has a warm compiler cache."""
        table, script = Table("job", "seconds", "peak MiB", "mean_2d"), ROOT / "scripts/peer.py"
        runs = {"default": self._default_run}
        runs |= {name: self.tool.train(self.uji, "--device=cpu", f"--preset={name}") for name in ("fast", "reference")}
        for name, run in runs.items():
            table.add(f"latentloc train, {name}", run.seconds, run.peak_mib, run.metrics()["test"]["mean_2d"])
        update = self.tool.train(self.test_file, "--from", self._default_run.folder, "--device=cpu")
        table.add("latentloc train --from that default run, with 1,111 new scans", update.seconds, update.peak_mib, "")
        mall = self.tool.train(self.data / "ilc-site1", "--device=cpu")
        table.add("latentloc train ilc-site1, default", mall.seconds, mall.peak_mib, mall.metrics()["test"]["mean_2d"])
        trainers = {
            name: peer.Trainer(self._survey, variant, "cpu", 256) for name, variant in peer.variants("cpu").items()
        }
        probes = {name: trainer.warm_up() for name, trainer in trainers.items()}
        started = time.perf_counter()
        trainers[peer.USUAL].fit(500)
        table.add(f"5,000 reference steps in {peer.USUAL} (10 times 500)", 10 * (time.perf_counter() - started), "", "")
        for compiled in (False, True):
            name = min((name for name in probes if ("compiled" in name) == compiled), key=probes.__getitem__)
            folder = self.tool.new_folder()
            job = measure(sys.executable, script, "train", self.train_file, self.test_file, folder, name)
            job.folder = folder
            table.add(
                f"{name}, with pandas and matplotlib: reference", job.seconds, job.peak_mib, job.metrics()["mean_2d"]
            )

        scan = self._repeated(self.test_file, 1)
        commands: dict[str, list[str | Path]] = {
            "PyTorch predict, reference": [sys.executable, script, "predict", folder, scan]
        }
        commands |= {
            f"latentloc predict, {name}": [self.tool.binary, "predict", runs[name].folder, scan]
            for name in ("reference", "default")
        }
        for name, command in commands.items():
            starts = [measure(*command) for _ in range(REPEATS)]
            table.add(name, spread([start.seconds for start in starts]), starts[0].peak_mib, "")
        return table

    def sharing(self) -> Table:
        """Seconds for two default runs on dsi1, each free to use every core: median and range of 3."""

        def train(_: int) -> Finished:
            return self.tool.train(self.data / "dsi1", "--device=cpu")

        seconds: dict[int, list[float]] = {1: [], 2: []}
        for at_once in [1, 2] * REPEATS:
            started = time.perf_counter()
            with ThreadPoolExecutor(at_once) as pool:
                list(pool.map(train, range(2)))
            seconds[at_once].append(time.perf_counter() - started)
        table = Table("runs", "seconds", "ratio")
        for name, found in zip(("one after the other", "at once"), seconds.values(), strict=True):
            table.add(name, spread(found), statistics.median(found) / statistics.median(seconds[1]))
        return table

    def load(self) -> Table:
        """Seconds to read UJIIndoorLoc's training file, and ten copies of it: median and range of 3. Both
        leave out start-up. latentloc's is all of `inspect`, less `inspect` of a one-row file, so it also checks
        and summarises the survey."""
        table = Table("MB", "tool", "seconds", "times ours", "peak MiB")
        one_row = self._repeated(self.train_file, 1)
        start_up = statistics.median(self.tool.run("inspect", one_row).seconds for _ in range(5))
        for path in (self.train_file, self._repeated(self.train_file, 10 * len(self._survey.levels))):
            pairs = [
                (self.tool.run("inspect", path), measure(sys.executable, "-c", READ_CSV, path)) for _ in range(REPEATS)
            ]
            ours, theirs = [a.seconds - start_up for a, _ in pairs], [float(b.output) for _, b in pairs]
            for name, seconds, run in (("latentloc", ours, pairs[0][0]), ("pandas.read_csv", theirs, pairs[0][1])):
                table.add(
                    path.stat().st_size / 1e6,
                    name,
                    spread(seconds),
                    statistics.median(seconds) / statistics.median(ours),
                    run.peak_mib,
                )
        return table

    def neighbours(self) -> Table:
        """Seconds to index UJIIndoorLoc's training scans and find 11 neighbours of each test scan, on all
        cores: median and range of 3. latentloc's is the `predict_s` of a run, which also votes and scores."""
        table = Table("distance", "tool", "seconds", "times ours")
        heard = (self._survey.levels != peer.NOT_HEARD).any(0)
        surveys = (self._survey, peer.Survey.read_with_numpy(self.test_file))
        rows, queries = (np.ascontiguousarray(survey.inputs(-105).numpy()[:, heard]) for survey in surveys)
        for distance in ("manhattan", "euclidean"):
            flags = [
                "--preset=nn1",
                "--set=knn.k=11",
                "--set=knn.representation=powed",
                f"--set=knn.distance={distance}",
            ]
            ours, theirs = [], []
            for _ in range(REPEATS):
                ours.append(self.tool.train(self.uji, "--device=cpu", *flags).metrics()["timings"]["predict_s"])
                started = time.perf_counter()
                NearestNeighbors(n_neighbors=11, algorithm="brute", metric=distance, n_jobs=-1).fit(rows).kneighbors(
                    queries
                )
                theirs.append(time.perf_counter() - started)
            for name, seconds in (("latentloc", ours), ("scikit-learn, brute force", theirs)):
                table.add(distance, name, spread(seconds), statistics.median(seconds) / statistics.median(ours))
        return table

    def variants(self) -> Table:
        """Milliseconds a step with the kernels and in plain tch (`train.tuned = false`), over 150 steps."""
        table = Table("data", "preset", "tuned", "plain tch", "ratio")
        short = [
            "--device=cpu",
            "--steps=150",
            "--set=pretrain.steps=50",
            "--set=data.validation_fraction=0",
            "--set=train.members=1",
        ]
        for data, preset in [
            *(("uji", preset) for preset in VARIANTS),
            ("lib1", "default"),
            ("sod-cetc331", "default"),
        ]:
            tuned, plain = (
                self.tool.train(self.data / data, f"--preset={preset}", *short, f"--set=train.tuned={flag}").step_ms()
                for flag in ("true", "false")
            )
            table.add(data, preset, tuned, plain, plain / tuned)
        return table

    def commands(self) -> Table:
        """Seconds and peak MiB of each command, a run each. The tiny survey is 120 of the demo's scans, and the
        large one `simulate --scale 10`. `train` takes 200 steps a network, `sample` draws 1,000 scans, and
        `bench` runs `nn1` and `knn`. The last rows show that `predict` streams."""
        table, tool = Table("command", "tiny", "UJIIndoorLoc", "scale 10"), self.tool
        small, large = self.scratch / "demo", self.scratch / "large"
        tool.run("simulate", small)
        tool.run("simulate", large, "--scale=10")
        cells: dict[str, list[str]] = {}
        for data in (self._repeated(small / "train.csv", 120), self.uji, large):
            run = tool.train(data, "--device=cpu", "--steps=200")
            plan = self.scratch / "plan.toml"
            plan.write_text(f"datasets = ['{data}']\nmethods = ['nn1', 'knn']\n")
            lines: list[list[str | Path]] = [
                [name, run.folder, data] for name in ("predict", "evaluate", "encode", "reconstruct")
            ]
            lines += [["sample", run.folder, "--count=1000"], ["inspect", data], ["plot", run.folder]]
            lines += [["convert", data, tool.new_folder()]]
            lines += [
                ["bench", plan, "--device=cpu", "--out", tool.new_folder()],
                ["export", run.folder, run.folder / "model.onnx", "--network-only"],
            ]
            for name, done in [("train", run), *((str(line[0]), tool.run(*line, keep_output=False)) for line in lines)]:
                cells.setdefault(name, []).append(f"{done.seconds:.2f} s, {done.peak_mib:.0f} MiB")
        for name, row in cells.items():
            table.add(name, *row)
        tiny = tool.train(self._repeated(small / "train.csv", 120), "--device=cpu", "--steps=50").folder
        for scans in (10_000, 1_000_000):
            done = tool.run("predict", tiny, self._repeated(small / "test.csv", scans), keep_output=False)
            table.add(f"predict, {scans:,} scans", f"{done.seconds:.2f} s, {done.peak_mib:.0f} MiB", "", "")
        return table


def main() -> None:
    out = ROOT / "results/speed"
    out.mkdir(parents=True, exist_ok=True)
    machine = measure(ROOT / "scripts/describe-machine").output.strip()
    with tempfile.TemporaryDirectory() as scratch:
        sections = Sections(Path(scratch), Path(os.environ["LATENTLOC_DATA"]))
        for name in sys.argv[1:] or ["step", "process", "sharing", "load", "neighbours", "variants", "commands"]:
            section: Callable[[], Table] = getattr(sections, name)
            method = " ".join((section.__doc__ or "").split())
            tools = f"PyTorch {torch.__version__}, Python {platform.python_version()}"
            source = f"From `scripts/python scripts/speed.py {name}`. {machine} {tools}."
            (out / f"{name}.md").write_text(f"# Speed: {name}\n\n{method}\n\n{section().markdown()}\n{source}\n")


if __name__ == "__main__":
    main()
