"""The same networks in PyTorch, and from there in ONNX Runtime and OpenVINO, each at its best settings."""

import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import nn
from torch.nn import functional as F
from torchvision.transforms import v2

from alexnet_tf.config import ModelConfig

Work = Callable[[], object]


class _OnnxNorm(torch.autograd.Function):
    """Exports as ONNX's own LRN op. Its output here serves only for its shape."""

    @staticmethod
    def forward(_: Any, x: torch.Tensor, k: float, alpha: float) -> torch.Tensor:
        return x.clone()

    @staticmethod
    def symbolic(graph: Any, x: Any, k: float, alpha: float) -> Any:
        return graph.op("LRN", x, size_i=5, alpha_f=5 * alpha, beta_f=0.75, bias_f=k)


class TowerNorm(nn.Module):
    """Each tower's LRN, in several forms, so that each peer can have its fastest."""

    def __init__(self, config: ModelConfig, width: int, form: str) -> None:
        super().__init__()
        self.k, self.alpha, self.form = config.lrn_k, config.lrn_alpha, form
        band = (torch.arange(width)[:, None] - torch.arange(width)).abs() <= 2
        self.register_buffer("band", band.float().repeat(2, 1)[..., None, None])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.form == "onnx":
            return torch.cat([_OnnxNorm.apply(half, self.k, self.alpha) for half in x.chunk(2, 1)], 1)
        if self.form == "library":
            return torch.cat(
                [F.local_response_norm(half, 5, 5 * self.alpha, 0.75, self.k) for half in x.chunk(2, 1)], 1
            )
        root = torch.rsqrt(self.k + self.alpha * F.conv2d(x * x, self.band, groups=2))
        return x * root * root.sqrt()


def fastest(works: list[Work]) -> Work:
    return min(works, key=lambda work: min(timeit.repeat(work, number=1, repeat=3)))


def network(config: ModelConfig, classes: int, form: str) -> nn.Module:
    """The towers are groups: the same function, and faster in PyTorch than two branches."""
    layers: list[nn.Module] = []
    depth = 3
    for n, (width, side) in enumerate(zip(config.widths, config.kernels, strict=True), 1):
        stride, padding = (config.stride, 0) if n == 1 else (1, side // 2)
        layers += [nn.Conv2d(depth, 2 * width, side, stride, padding, groups=1 if n in (1, 3) else 2), nn.ReLU(True)]
        layers += [TowerNorm(config, width, form)] * (n <= 2) + [nn.MaxPool2d(3, 2)] * (n in (1, 2, 5))
        depth = 2 * width
    flat = nn.Sequential(*layers)(images(config, 1)).numel()
    for inputs in (flat, config.dense):
        layers += [nn.Flatten(), nn.Linear(inputs, config.dense), nn.ReLU(True), nn.Dropout(config.dropout)]
    return nn.Sequential(*layers, nn.Linear(config.dense, classes)).to(memory_format=torch.channels_last)


def images(config: ModelConfig, batch: int) -> torch.Tensor:
    side = config.crop + sum(config.padding)
    return torch.randn(batch, 3, side, side).contiguous(memory_format=torch.channels_last)


def training(peer: str, config: ModelConfig, classes: int, batch: int) -> Work:
    forms = ["band", "library"] if peer == "torch.compile" else ["band"]  # the library's is far slower uncompiled
    return fastest([_training(peer, config, classes, batch, form) for form in forms])


def inference(peer: str, config: ModelConfig, classes: int, batch: int) -> Work:
    forms = {"torch": ["band"], "torch.compile": ["band", "library"]}.get(peer, ["band", "onnx"])
    return fastest([_inference(peer, config, classes, batch, form) for form in forms])


def _training(peer: str, config: ModelConfig, classes: int, batch: int, form: str) -> Work:
    model = network(config, classes, form)
    if peer == "torchvision":
        model = torchvision.models.alexnet(num_classes=classes).to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, 0.9, weight_decay=5e-4, fused=True)
    run = torch.compile(model) if peer == "torch.compile" else model
    x, labels = images(config, batch), torch.randint(classes, (batch,))

    def step() -> None:
        optimizer.zero_grad()
        F.cross_entropy(run(x), labels).backward()
        optimizer.step()

    return step


def _inference(peer: str, config: ModelConfig, classes: int, batch: int, form: str) -> Work:
    model, x = network(config, classes, form).eval(), images(config, batch)
    if peer.startswith("torch"):
        run = torch.compile(model, options={"freezing": True}) if peer == "torch.compile" else model
        return torch.no_grad()(lambda: run(x))
    array = np.ascontiguousarray(x.numpy())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "peer.onnx")
        torch.onnx.export(model, (x.contiguous(),), path, input_names=["x"], dynamo=False)
        if peer == "onnxruntime":
            os.environ["ORT_DISABLE_TELEMETRY"] = "1"
            import onnxruntime

            session = onnxruntime.InferenceSession(path)
            return lambda: session.run(None, {"x": array})
        sys.modules["openvino_telemetry"] = None  # so that importing it fails, and OpenVINO does without
        import openvino

        compiled = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return lambda: compiled(array)


def loading(folder: str, batch: int) -> Work:
    steps = [v2.Resize(256), v2.CenterCrop(256), v2.RandomCrop(224), v2.RandomHorizontalFlip(), v2.PILToTensor()]
    photos = torchvision.datasets.ImageFolder(folder, v2.Compose(steps))
    sampler = torch.utils.data.RandomSampler(photos, num_samples=10**7)
    batches = iter(
        torch.utils.data.DataLoader(photos, batch, sampler=sampler, num_workers=os.cpu_count(), prefetch_factor=1)
    )
    return lambda: next(batches)
