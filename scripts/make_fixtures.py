"""Write tests/fixtures/pytorch.json: losses, gradients and optimiser steps as PyTorch has them.

Run it with scripts/python.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, optim
from torch.distributions import Bernoulli, Normal, kl_divergence
from torch.nn import functional as F
from torch.optim import lr_scheduler

torch.set_default_dtype(torch.float64)

SCANS, HEIGHT, WIDTH, HIDDEN, CODE = 5, 3, 4, 6, 3
INPUTS = HEIGHT * WIDTH
# Two floors of two places each, as tests/suite/pytorch.rs lays them out.
POINTS = torch.tensor([[-2.0, 0.0], [4.0, 1.0], [-2.0, 0.0], [4.0, 1.0]])
FLOORS = torch.tensor([0, 0, 1, 1])
SLOTS = torch.tensor([0, 1, 0, 1])

BASE: dict[str, Any] = {
    "model.encoder": [HIDDEN, CODE],
    "model.activation": "gelu",
    "model.code_activation": "auto",
    "model.output": "linear",
    "model.layer_norm": True,
    "model.tied": False,
    "model.variational": False,
    "model.channels": [],
    "model.kernel": 3,
    "model.stride": 2,
    "head.kind": "places",
    "input.scale": 1.0,
    "loss.reconstruction": "squared",
    "loss.reduction": "sum",
    "loss.reconstruction_weight": 0.7,
    "loss.sparsity": "none",
    "loss.sparsity_weight": 0.3,
    "loss.sparsity_target": 0.1,
    "loss.kl_weight": 0.2,
}
MODELS: dict[str, dict[str, Any]] = {
    "gelu": {},
    "relu": {"model.activation": "relu", "model.layer_norm": False, "loss.reduction": "mean"},
    "elu": {"model.activation": "elu", "model.output": "tanh"},
    "linear": {"model.activation": "linear", "model.layer_norm": False},
    "tied": {"model.activation": "tanh", "model.tied": True},
    "bce": {"model.output": "sigmoid", "loss.reconstruction": "cross-entropy"},
    "kl sparsity": {"model.code_activation": "sigmoid", "loss.sparsity": "kl"},
    "l1 sparsity": {"loss.sparsity": "l1"},
    "variational": {"model.variational": True},
    "convolution 1-D": {"model.channels": [2]},
    "convolution 2-D": {"model.channels": [2], "model.tied": True},
    "multi-label": {"head.kind": "multi-label"},
    "regression": {"head.kind": "regression"},
    "scan": {"loss.reconstruction": "scan"},
}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda rows: rows,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": F.relu,
    "elu": F.elu,
    "gelu": F.gelu,
}


class Network:
    """Makes each weight when it is first used, under latentloc's name for it."""

    def __init__(self, settings: dict[str, Any], shape: tuple[int, int]) -> None:
        self.settings, self.shape = settings, shape
        self.weights: dict[str, Tensor] = {}

    def weight(self, name: str, *shape: int) -> Tensor:
        return self.weights.setdefault(name, (0.5 * torch.randn(shape)).round(decimals=2).requires_grad_())

    def dense(self, name: str, rows: Tensor, outputs: int, tie: str | None = None) -> Tensor:
        if tie and self.settings["model.tied"]:
            matrix = self.weights[f"{tie}.weight"]
        else:
            matrix = self.weight(f"{name}.weight", rows.shape[1], outputs).T
        return F.linear(rows, matrix, self.weight(f"{name}.bias", outputs))

    def finish(self, name: str, rows: Tensor, activation: str = "auto") -> Tensor:
        if self.settings["model.layer_norm"]:
            width = rows.shape[1]
            gain, shift = self.weight(f"{name}.gain", width), self.weight(f"{name}.shift", width)
            rows = F.layer_norm(rows, [width], gain, shift)
        return ACTIVATIONS[self.settings["model.activation"] if activation == "auto" else activation](rows)

    def autoencode(self, rows: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The code, its log variance if it has one, and the rebuilt input's logits."""
        first = len(self.settings["model.channels"])
        kernel, stride, padding = ((1, 3), (1, 2), (0, 1)) if self.shape[0] == 1 else ((3, 3), (2, 2), (1, 1))
        if first:
            filters, bias = self.weight("encoder.0.weight", 2, 1, *kernel), self.weight("encoder.0.bias", 2)
            maps = F.conv2d(rows.view(-1, 1, *self.shape), filters, bias, stride, padding)
            rows = self.finish("encoder.0", maps.flatten(1))
        lower, upper = f"encoder.{first}", f"encoder.{first + 1}"
        hidden = self.finish(lower, self.dense(lower, rows, HIDDEN))
        code, log_variance = self.dense(upper, hidden, CODE), None
        if self.settings["model.variational"]:
            log_variance = self.dense("log_variance", hidden, CODE)
        else:
            code = self.finish(upper, code, self.settings["model.code_activation"])

        hidden = self.finish("decoder.0", self.dense("decoder.0", code, HIDDEN, upper))
        outputs = rows.shape[1] * (2 if self.settings["loss.reconstruction"] == "scan" else 1)
        logits = self.dense("decoder.1", hidden, outputs, lower)
        if first:
            if not self.settings["model.tied"]:
                filters = self.weight("decoder.2.weight", 2, 1, *kernel)
            maps = self.finish("decoder.1", logits).view(maps.shape)
            logits = F.conv_transpose2d(maps, filters, self.weight("decoder.2.bias", 1), stride, padding, (0, 1))
        return code, log_variance, logits.flatten(1)

    def head_losses(self, code: Tensor, target: Tensor) -> dict[str, Tensor]:
        labelled = target.sum(1) > 0
        code, target = code[labelled], target[labelled]
        place = target.argmax(1)
        match self.settings["head.kind"]:
            case "places":
                return {"classification": F.cross_entropy(self.dense("head.0", code, 4), target)}
            case "multi-label":
                parts = [torch.ones(len(place), 1), F.one_hot(FLOORS[place]), F.one_hot(SLOTS[place])]
                outputs = self.dense("head.0", code, 5)
                errors = F.binary_cross_entropy_with_logits(outputs, torch.cat(parts, 1), reduction="none")
                return {"classification": errors.sum(1).mean()}
            case _:
                outputs = self.dense("head.0", code, 5)
                return {
                    "classification": F.cross_entropy(outputs[:, 1:3], FLOORS[place]),
                    "coordinates": 2 * F.mse_loss(outputs[:, 3:], POINTS[place] / POINTS.max()),
                }


def scan_error(outputs: Tensor, clean: Tensor) -> Tensor:
    logits, levels = outputs.chunk(2, 1)
    heard = clean > 0
    level_error = F.huber_loss(levels[heard], clean[heard], reduction="sum") / clean.numel()
    return F.binary_cross_entropy_with_logits(logits, heard.double()) + level_error


def model_case(name: str, changes: dict[str, Any]) -> dict[str, Any]:
    settings = BASE | changes
    clean = (torch.rand(SCANS, INPUTS) * (torch.rand(SCANS, INPUTS) < 0.25)).round(decimals=2)
    corrupted = clean * (torch.rand_like(clean) < 0.8)
    target = torch.tensor([[0.75, 0.25, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0.4, 0.6], [0, 0, 1, 0]])
    network = Network(settings, (HEIGHT, WIDTH) if "2-D" in name else (1, INPUTS))
    code, log_variance, logits = network.autoencode(corrupted)

    terms = network.head_losses(code, target)
    output = ACTIVATIONS[settings["model.output"]](logits)
    error = F.mse_loss if settings["loss.reconstruction"] == "squared" else F.binary_cross_entropy
    mean_error = scan_error(logits, clean) if settings["loss.reconstruction"] == "scan" else error(output, clean)
    terms["reconstruction"] = mean_error * (INPUTS if settings["loss.reduction"] == "sum" else 1)
    if settings["loss.sparsity"] == "l1":
        terms["sparsity"] = code.abs().sum(1).mean()
    if settings["loss.sparsity"] == "kl":
        terms["sparsity"] = kl_divergence(Bernoulli(settings["loss.sparsity_target"]), Bernoulli(code.mean(0))).sum()
    if log_variance is not None:
        terms["kl"] = kl_divergence(Normal(code, (log_variance / 2).exp()), Normal(0, 1)).sum(1).mean()
    weights = {"classification": 1, "coordinates": 10}
    total = sum(
        (value * settings.get(f"loss.{term}_weight", weights.get(term)) for term, value in terms.items()),
        torch.zeros(()),
    )
    gradients = torch.autograd.grad(total, list(network.weights.values()))
    return {
        "name": name,
        "settings": settings,
        "shape": network.shape,
        "batch": {"clean": dump(clean), "corrupted": dump(corrupted), "target": dump(target)},
        "weights": {key: dump(value) for key, value in network.weights.items()},
        "terms": {term: value.item() for term, value in terms.items()},
        "gradients": dict(zip(network.weights, map(dump, gradients), strict=True)),
    }


def optimizer_case(rule: str, schedule: str, momentum: float, decay: float, clip: float) -> dict[str, Any]:
    steps, rate = 9, 0.05
    start = torch.randn(7).round(decimals=2)
    gradients = torch.randn(steps, 7).round(decimals=2)
    weight = start.clone().requires_grad_()
    rules = {
        "sgd": optim.SGD,
        "adam": optim.Adam,
        "adamw": optim.AdamW,
        "adamax": optim.Adamax,
        "rmsprop": optim.RMSprop,
    }
    options: dict[str, Any] = {"momentum": momentum} if momentum else {}
    optimizer = rules[rule]([weight], lr=rate, weight_decay=decay, **options)
    schedules: dict[str, Callable[[], lr_scheduler.LRScheduler]] = {
        "constant": lambda: lr_scheduler.ConstantLR(optimizer, 1.0),
        "step": lambda: lr_scheduler.StepLR(optimizer, steps // 3),
        "cosine": lambda: lr_scheduler.CosineAnnealingLR(optimizer, steps),
        "one-cycle": lambda: lr_scheduler.OneCycleLR(optimizer, rate, steps, cycle_momentum=False),
    }
    scheduler, path = schedules[schedule](), []
    for gradient in gradients:
        weight.grad = gradient.clone()
        if clip:
            torch.nn.utils.clip_grad_norm_([weight], clip)
        optimizer.step()
        scheduler.step()
        path.append(weight.detach().clone())
    train = {"optimizer": rule, "schedule": schedule, "momentum": momentum, "weight_decay": decay}
    train |= {"clip_norm": clip, "learning_rate": rate, "steps": steps}
    return {
        "settings": {"train": train},
        "start": dump(start),
        "gradients": dump(gradients),
        "path": dump(torch.stack(path)),
    }


def dump(tensor: Tensor) -> dict[str, Any]:
    return {"shape": list(tensor.shape), "values": [float(f"{v:.7g}") for v in tensor.flatten().tolist()]}


def main() -> None:
    torch.manual_seed(0)
    optimizers = [
        ("sgd", "constant", 0.0, 0.0, 0.0),
        ("sgd", "step", 0.9, 0.1, 1.5),
        ("adam", "cosine", 0.0, 0.1, 0.0),
        ("adamw", "one-cycle", 0.0, 0.1, 0.0),
        ("adamw", "constant", 0.0, 0.0, 1.5),
        ("adamax", "constant", 0.0, 0.1, 0.0),
        ("rmsprop", "constant", 0.0, 0.0, 0.0),
        ("rmsprop", "cosine", 0.5, 0.1, 0.0),
    ]
    fixtures = {
        "models": [model_case(name, changes) for name, changes in MODELS.items()],
        "optimizers": [optimizer_case(*case) for case in optimizers],
    }
    path = Path(__file__).parent.parent / "tests/fixtures/pytorch.json"
    path.write_text(json.dumps(fixtures, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
