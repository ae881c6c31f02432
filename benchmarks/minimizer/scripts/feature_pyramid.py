"""A segmentation head that fails to compile for images of any size."""

import contextlib
import logging
import time

import torch
import torch.nn as nn
import torch.nn.functional as F

logger = logging.getLogger(__name__)

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


@contextlib.contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    logger.warning("%s took %.2f s", name, time.perf_counter() - started)


class Normalize(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(STD).view(1, 3, 1, 1))

    def forward(self, images):
        return (images - self.mean) / self.std


class Backbone(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fine = nn.Sequential(nn.Conv2d(3, width, 3, stride=2, padding=1), nn.ReLU())
        self.coarse = nn.Sequential(nn.Conv2d(width, 2 * width, 3, stride=2, padding=1), nn.ReLU())

    def forward(self, images):
        fine = self.fine(images)
        coarse = self.coarse(fine)
        return {"fine": fine, "coarse": coarse}


class Pyramid(nn.Module):
    def __init__(self, width, smooth=True):
        super().__init__()
        self.smooth = smooth
        self.lateral = nn.Conv2d(width, width, 1)
        self.top = nn.Conv2d(2 * width, width, 1)

    def upsample(self, x):
        if self.smooth:
            return F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=False, antialias=True)
        return F.interpolate(x, scale_factor=2.0, mode="nearest")

    def forward(self, levels):
        top = self.top(levels["coarse"])
        return self.lateral(levels["fine"]) + self.upsample(top)


class Segmenter(nn.Module):
    def __init__(self, width=24, classes=21):
        super().__init__()
        self.normalize = Normalize()
        self.backbone = Backbone(width)
        self.pyramid = Pyramid(width)
        self.classifier = nn.Conv2d(width, classes, 1)

    def forward(self, images):
        levels = self.backbone(self.normalize(images))
        merged = self.pyramid(levels)
        return self.classifier(F.relu(merged))


def dice_loss(logits, masks, smoothing=1.0):
    probabilities = logits.softmax(dim=1)
    targets = F.one_hot(masks, logits.size(1)).permute(0, 3, 1, 2)
    overlap = (probabilities * targets).sum((0, 2, 3))
    total = probabilities.sum((0, 2, 3)) + targets.sum((0, 2, 3))
    return 1 - ((2 * overlap + smoothing) / (total + smoothing)).mean()


def batches(sizes, batch_size=2):
    for height, width in sizes:
        images = torch.rand(batch_size, 3, height, width)
        masks = torch.randint(0, 21, (batch_size, height // 2, width // 2))
        yield images, masks


def main():
    torch.manual_seed(0)
    model = Segmenter()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    compiled = torch.compile(model, backend="aot_eager", dynamic=True)
    for images, masks in batches([(48, 64), (64, 80)]):
        with timed("step"):
            logits = compiled(images)
            loss = F.cross_entropy(logits, masks) + dice_loss(logits, masks)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        logger.warning("loss %.3f", loss.item())


main()
