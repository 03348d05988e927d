"""Trains resources/examples/digits.onnx on digits that it draws itself. Needs torch, which Enginesmith does not."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import nn

SIDE = 32


def draw_digit(digit: int, random: np.random.Generator) -> np.ndarray:
    paper = random.integers(0, 256, 3)
    ink = (paper + random.integers(90, 166, 3)) % 256
    picture = Image.new("RGB", (SIDE, SIDE), tuple(paper.tolist()))
    font = ImageFont.load_default(int(random.integers(18, 32)))
    ImageDraw.Draw(picture).text(tuple(random.uniform(12, 20, 2)), str(digit), tuple(ink.tolist()), font, "mm")
    picture = picture.rotate(random.uniform(-15, 15), Image.Resampling.BILINEAR, fillcolor=tuple(paper.tolist()))
    return (np.asarray(picture, np.float32) / 255 + random.normal(0, 0.03, (SIDE, SIDE, 3))).transpose(2, 0, 1)


def make_batch(size: int, random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    digits = random.integers(0, 10, size)
    return torch.tensor(np.stack([draw_digit(digit, random) for digit in digits])).float(), torch.tensor(digits)


def make_network() -> nn.Module:
    network = nn.Sequential()
    for index, (given, made, stride) in enumerate([(3, 16, 2), (16, 32, 2), (32, 48, 1)], 1):
        layers = nn.Conv2d(given, made, 3, stride, 1), nn.BatchNorm2d(made), nn.ReLU()
        network.add_module(f"block{index}", nn.Sequential(*layers))
    network.add_module("head", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, 10)))
    return network


def main() -> None:
    torch.manual_seed(0)
    random, network, steps = np.random.default_rng(0), make_network(), 900
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        pictures, digits = make_batch(64, random)
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(pictures), digits).backward()
        optimiser.step()
        schedule.step()
    network.eval()
    pictures, digits = make_batch(1000, random)
    print(f"Right on {(network(pictures).argmax(1) == digits).float().mean():.1%} of new digits")
    torch.onnx.export(
        network,
        (pictures[:1],),
        Path(__file__).parent.parent / "resources" / "examples" / "digits.onnx",
        input_names=["image"],
        output_names=["scores"],
        dynamic_axes={"image": {0: "batch"}, "scores": {0: "batch"}},
        opset_version=13,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
