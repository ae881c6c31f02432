"""A template matcher whose compiled form finds its peak in the wrong place."""

import torch
import torch.nn.functional as F
from torch import nn

HEIGHT, WIDTH = 24, 40
TEMPLATE = 5


def gaussian(size, sigma):
    axis = torch.arange(size) - (size - 1) / 2
    line = torch.exp(-(axis**2) / (2 * sigma**2))
    return line[:, None] * line[None, :]


def scene(row, column, noise=0.05):
    image = noise * torch.randn(HEIGHT, WIDTH)
    image[row : row + TEMPLATE, column : column + TEMPLATE] += gaussian(TEMPLATE, 1.0)
    return image


def ascii_art(image, shades=" .:*#"):
    scaled = (image - image.min()) / (image.max() - image.min())
    levels = (scaled * (len(shades) - 1)).round().long()
    return "\n".join("".join(shades[level] for level in row) for row in levels.tolist())


class Matcher(nn.Module):
    def __init__(self, sigma=1.0, temperature=0.5):
        super().__init__()
        self.temperature = temperature
        self.register_buffer("template", gaussian(TEMPLATE, sigma)[None, None])

    def forward(self, image):
        response = F.conv2d(image[None, None], self.template, padding=TEMPLATE // 2)
        return response[0, 0] / self.temperature


class Decoder(nn.Module):
    """Counts positions column by column, as the camera does."""

    def __init__(self, column_major=True):
        super().__init__()
        self.column_major = column_major

    def forward(self, heatmap):
        if self.column_major:
            heatmap = heatmap.t()
        return torch.tanh(heatmap / 10).argmax()


class Tracker:
    def __init__(self, compiled):
        self.matcher = Matcher()
        self.decoder = torch.compile(Decoder()) if compiled else Decoder()
        self.history = []

    def step(self, image):
        with torch.no_grad():
            position = self.decoder(self.matcher(image))
        self.history.append(divmod(position.item(), HEIGHT))
        return position

    def speed(self):
        if len(self.history) < 2:
            return 0.0
        (x0, y0), (x1, y1) = self.history[-2:]
        return ((x1 - x0) ** 2 + (y1 - y0) ** 2) ** 0.5


def main(show=False):
    torch.manual_seed(5)
    reference, fast = Tracker(compiled=False), Tracker(compiled=True)
    for frame in range(3):
        image = scene(4 + frame, 20 + 2 * frame)
        if show:
            print(ascii_art(image))
        expected = reference.step(image)
        actual = fast.step(image)
        print(f"frame {frame}: {reference.history[-1]} and {fast.history[-1]}, speed {reference.speed():.1f}")
        torch.testing.assert_close(actual, expected)


if __name__ == "__main__":
    main()
