"""Train a small convolutional network to read digits. The images are drawn here, so nothing is downloaded."""

import torch
import torch.nn.functional as F
from progress import show_progress
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

GLYPHS = """
.##. ..#. ###. ###. #..# #### .##. #### .##. .##.
#..# .##. ...# ...# #..# #... #... ...# #..# #..#
#..# ..#. .##. .##. #### ###. ###. ..#. .##. .###
#..# ..#. #... ...# ...# ...# #..# .#.. #..# ...#
.##. .### #### ###. ...# ###. .##. .#.. .##. .##.
"""
SIDE, EPOCHS = 16, 4


def draw_digits(count: int) -> TensorDataset:
    """Glyphs that are stretched, slanted and shifted at random, on a noisy ground."""
    rows = [[[float(dot == "#") for dot in glyph] for glyph in line.split()] for line in GLYPHS.strip().splitlines()]
    glyphs = torch.tensor(rows).transpose(0, 1).unsqueeze(1)
    labels = torch.randint(10, (count,))
    distortions = torch.tensor([[1.7, 0, 0], [0, 1.4, 0]]) + 0.17 * torch.randn(count, 2, 3)
    grid = F.affine_grid(distortions, [count, 1, SIDE, SIDE], align_corners=False)
    images = F.grid_sample(glyphs[labels], grid, align_corners=False)
    return TensorDataset(images + 0.15 * torch.randn_like(images), labels)


def main() -> None:
    torch.manual_seed(0)
    loader = DataLoader(draw_digits(6400), batch_size=64, shuffle=True)
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * (SIDE // 4) ** 2, 10)),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    for epoch in range(EPOCHS):
        for step, (images, labels) in enumerate(loader, epoch * len(loader) + 1):
            loss = F.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            show_progress(step, EPOCHS * len(loader), f"loss {loss.item():.3f}")

    images, labels = draw_digits(1000).tensors
    with torch.no_grad():
        print(f"accuracy on new digits: {(model(images).argmax(1) == labels).float().mean():.1%}")


if __name__ == "__main__":
    main()
