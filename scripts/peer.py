"""The reference workload (latentloc's `reference` preset) in PyTorch, as usually written and tuned.

peer.py train TRAIN.csv TEST.csv OUT VARIANT    the whole job, from files to metrics and plots
peer.py predict OUT SCANS.csv                   positions from that job's model
"""

import csv
import gzip
import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

ACCESS_POINTS, NOT_HEARD, MASK, STEPS = 520, 100, 0.1, 2000
USUAL = "PyTorch, as usually written"


@dataclass(frozen=True)
class Variant:
    fused: bool = True
    bf16: bool = False
    compiled: bool = False
    captured: bool = False
    tf32: bool = False


def variants(device: str) -> dict[str, Variant]:
    found = {
        USUAL: Variant(fused=False),
        "PyTorch, fused AdamW": Variant(),
        "PyTorch, fused, compiled": Variant(compiled=True),
        "PyTorch, fused, bf16": Variant(bf16=True),
        "PyTorch, fused, bf16, compiled": Variant(bf16=True, compiled=True),
    }
    if device != "cpu":
        found |= {
            "PyTorch, fused, TF32, compiled": Variant(tf32=True, compiled=True),
            "PyTorch, fused, TF32, captured by hand": Variant(tf32=True, captured=True),
            "PyTorch, fused, TF32, compiled, captured by hand": Variant(tf32=True, compiled=True, captured=True),
        }
    return found


@dataclass
class Survey:
    levels: NDArray[np.float32]
    where: NDArray[np.float64]  # x, y, floor, building

    @classmethod
    def of(cls, table: NDArray[Any]) -> Self:
        return cls(table[:, :ACCESS_POINTS].astype("f4"), table[:, ACCESS_POINTS : ACCESS_POINTS + 4])

    @classmethod
    def read_with_numpy(cls, path: Path) -> Self:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return cls.of(np.loadtxt(file, delimiter=",", skiprows=1, ndmin=2))

    def inputs(self, floor_dbm: float) -> Tensor:
        levels = torch.from_numpy(self.levels)
        return torch.where(levels == NOT_HEARD, 0, (1 - levels / floor_dbm).clamp_min(0) ** math.e)


class Network(nn.Module):
    def __init__(self, places: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(*self.block(ACCESS_POINTS, 256), *self.block(256, 128))
        self.decoder = nn.Sequential(*self.block(128, 256), nn.Linear(256, ACCESS_POINTS))
        self.head = nn.Linear(128, places)
        # As latentloc starts them.
        for parameter in [*self.encoder[0].parameters(), *self.decoder[-1].parameters()]:
            parameter.data *= 0.1

    @staticmethod
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.GELU()]


class Trainer:
    def __init__(self, survey: Survey, variant: Variant, device: str, batch: int) -> None:
        self.places, targets = np.unique(survey.where, axis=0, return_inverse=True)
        self.floor_dbm = float(survey.levels.min()) - 1
        self.inputs, self.targets = (
            survey.inputs(self.floor_dbm).to(device),
            torch.from_numpy(targets.ravel()).to(device),
        )
        self.variant, self.device, self.batch = variant, device, batch
        self.network = Network(len(self.places)).to(device)
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), 1e-3, fused=variant.fused or None, capturable=variant.captured
        )
        torch.backends.cuda.matmul.allow_tf32 = variant.tf32
        # This mode has the compiler capture graphs of its own.
        mode = "default" if device == "cpu" or variant.captured else "reduce-overhead"
        self.loss: Callable[[Tensor], Tensor] = self.eager_loss
        if variant.compiled:
            self.loss = torch.compile(self.eager_loss, mode=mode, dynamic=False)
        self.step: Callable[[Tensor], Tensor] = self.captured_step() if variant.captured else self.eager_step

    def eager_loss(self, rows: Tensor) -> Tensor:
        clean = self.inputs[rows]
        with torch.autocast(self.device, torch.bfloat16, enabled=self.variant.bf16):
            code = self.network.encoder(clean * (torch.rand_like(clean) >= MASK))
            return F.cross_entropy(self.network.head(code), self.targets[rows]) + F.mse_loss(
                self.network.decoder(code), clean
            )

    def eager_step(self, rows: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.loss(rows)
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.detach()

    def captured_step(self) -> Callable[[Tensor], Tensor]:
        slot, graph = torch.arange(self.batch, device=self.device), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                self.eager_step(slot)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            loss = self.eager_step(slot)

        def replay(rows: Tensor) -> Tensor:
            slot.copy_(rows)
            graph.replay()
            return loss

        return replay

    def fit(self, steps: int) -> list[float]:
        """The loss at each step, read back only at the end."""
        torch.backends.cuda.matmul.allow_tf32 = self.variant.tf32
        epochs = math.ceil(steps * self.batch / len(self.inputs))
        order = torch.cat([torch.randperm(len(self.inputs), device=self.device) for _ in range(epochs)])
        losses = [self.step(rows).clone() for rows in order[: steps * self.batch].split(self.batch)]
        return [float(loss) for loss in torch.stack(losses).tolist()]

    def warm_up(self) -> float:
        """Compiles, so that the timed steps need not. Returns a first guess at milliseconds a step."""
        self.fit(4)
        started = time.perf_counter()
        self.fit(8)
        return 1000 * (time.perf_counter() - started) / 8

    def reset(self) -> None:
        """In place, since compiled and captured steps hold on to the tensors."""
        self.network.load_state_dict(Network(len(self.places)).state_dict())
        for state in self.optimizer.state.values():
            for tensor in state.values():
                tensor.zero_()


@torch.no_grad()
def products_ms(network: Network, batch: int, steps: int) -> float:
    """Milliseconds for a step's dense products alone: three for each layer but the first, which can be sparse."""
    weights = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)][1:]
    layers = [(torch.rand(batch, w.shape[1]), w, torch.rand(batch, w.shape[0])) for w in weights]
    started = time.perf_counter()
    for _ in range(steps):
        for rows, weight, upstream in layers:
            torch.mm(rows, weight.T)
            torch.mm(upstream, weight)
            torch.mm(upstream.T, rows)
    return 1000 * (time.perf_counter() - started) / steps


@torch.no_grad()
def locate(network: Network, inputs: Tensor, places: NDArray[np.float64]) -> NDArray[np.float64]:
    """The best floor, and the weighted geometric median of its places."""
    weights = network.head(network.encoder(inputs)).softmax(1).double().numpy()
    floors, floor_of = np.unique(places[:, 2:], axis=0, return_inverse=True)
    best = (weights @ np.eye(len(floors))[floor_of.ravel()]).argmax(1)
    weights *= floor_of.ravel() == best[:, None]
    pull = weights
    for _ in range(13):
        centre = pull @ places[:, :2] / pull.sum(1, keepdims=True)
        pull = weights / np.sqrt((centre[:, :1] - places[:, 0]) ** 2 + (centre[:, 1:] - places[:, 1]) ** 2 + 0.0625)
    return np.hstack([centre, floors[best]])


def train(train_file: str, test_file: str, out: Path, variant: str) -> None:
    # Imported here, so that `predict` starts as fast as it can.
    import pandas as pd

    survey, test = (Survey.of(pd.read_csv(file).to_numpy()) for file in (train_file, test_file))
    trainer = Trainer(survey, variants("cpu")[variant], "cpu", 256)
    losses = trainer.fit(STEPS)
    estimates = locate(trainer.network, test.inputs(trainer.floor_dbm), trainer.places)
    errors = np.hypot(*(estimates - test.where)[:, :2].T)
    out.mkdir(parents=True)
    torch.save([trainer.network.state_dict(), torch.from_numpy(trainer.places), trainer.floor_dbm], out / "model.pt")
    pd.DataFrame(estimates, columns=["x", "y", "floor", "building"]).to_csv(out / "predictions.csv")
    hits = (estimates == test.where)[:, 2:].all(1)
    (out / "metrics.json").write_text(json.dumps({"mean_2d": errors.mean(), "building_floor_pct": 100 * hits.mean()}))
    plot(out, losses, errors, estimates, test.where)


def plot(
    out: Path,
    losses: list[float],
    errors: NDArray[np.float64],
    estimates: NDArray[np.float64],
    truth: NDArray[np.float64],
) -> None:
    from matplotlib.figure import Figure

    figures = {name: Figure(dpi=200) for name in ("loss", "error_cdf", "positions", "confusion")}
    figures["loss"].add_subplot().semilogy(losses)
    figures["error_cdf"].add_subplot().ecdf(errors)
    floors, numbers = np.unique(np.vstack([truth, estimates])[:, 2:], axis=0, return_inverse=True)
    true_floor, estimated_floor = numbers.reshape(2, -1)
    figures["confusion"].add_subplot().hist2d(estimated_floor, true_floor, len(floors))
    for floor in range(len(floors)):
        axes = figures["positions"].add_subplot(4, 4, floor + 1)
        for points in (truth, estimates):
            axes.scatter(*points[true_floor == floor, :2].T, s=2)
    for name, figure in figures.items():
        for extension in ("png", "svg"):
            figure.savefig(out / f"{name}.{extension}")


def predict(out: Path, scans: Path) -> None:
    weights, places, floor_dbm = torch.load(out / "model.pt")
    network = Network(len(places))
    network.load_state_dict(weights)
    csv.writer(sys.stdout).writerows(locate(network, Survey.read_with_numpy(scans).inputs(floor_dbm), places.numpy()))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["train", train_file, test_file, out, variant]:
            train(train_file, test_file, Path(out), variant)
        case ["predict", out, scans]:
            predict(Path(out), Path(scans))
        case _:
            sys.exit(__doc__)
