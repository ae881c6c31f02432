"""A narrow ShuffleNet, for a search over width multipliers."""

import argparse
import time

import torch
import torch.nn as nn
import torch.nn.functional as F


def conv_bn(inputs, outputs, kernel, stride=1, groups=1, relu=True):
    layers = [
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    ]
    if relu:
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class SqueezeExcite(nn.Module):
    def __init__(self, channels, reduction=4):
        super().__init__()
        self.squeeze = nn.Conv2d(channels, channels // reduction, 1)
        self.excite = nn.Conv2d(channels // reduction, channels, 1)

    def forward(self, x):
        weights = F.adaptive_avg_pool2d(x, 1)
        weights = F.relu(self.squeeze(weights))
        return x * torch.sigmoid(self.excite(weights))


class ShuffleUnit(nn.Module):
    def __init__(self, channels, group_width, attention=False):
        super().__init__()
        half = channels // 2
        self.groups = channels // group_width
        self.reduce = conv_bn(half, half, 1)
        self.depthwise = conv_bn(half, half, 3, groups=half, relu=False)
        self.expand = conv_bn(half, half, 1)
        self.attention = SqueezeExcite(half) if attention else None

    def forward(self, x):
        kept, branch = x.chunk(2, dim=1)
        branch = self.expand(self.depthwise(self.reduce(branch)))
        if self.attention is not None:
            branch = self.attention(branch)
        merged = torch.cat([kept, branch], dim=1)
        return torch.native_channel_shuffle(merged, self.groups)


class ShuffleNet(nn.Module):
    def __init__(self, multiplier, classes=10, depth=3):
        super().__init__()
        channels = int(96 * multiplier)
        self.stem = conv_bn(3, channels, 3, stride=2)
        self.pool = nn.MaxPool2d(3, 2, 1)
        self.units = nn.Sequential(*[ShuffleUnit(channels, 32, attention=i > 0) for i in range(depth)])
        self.head = conv_bn(channels, 128, 1)
        self.classifier = nn.Linear(128, classes)
        self.reset_parameters()

    def reset_parameters(self):
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")
            elif isinstance(module, nn.BatchNorm2d):
                nn.init.ones_(module.weight)
                nn.init.zeros_(module.bias)

    def forward(self, images):
        features = self.pool(self.stem(images))
        features = self.units(features)
        features = self.head(features).mean((2, 3))
        return self.classifier(features)


def count_parameters(model):
    return sum(p.numel() for p in model.parameters() if p.requires_grad)


@torch.no_grad()
def latency(model, images, repeats):
    model.eval()
    started = time.perf_counter()
    for _ in range(repeats):
        model(images)
    return (time.perf_counter() - started) / repeats


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--multiplier", type=float, default=0.25)
    parser.add_argument("--resolution", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()

    torch.manual_seed(1)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = ShuffleNet(args.multiplier).to(device)
    images = torch.randn(4, 3, args.resolution, args.resolution, device=device)
    print(f"{count_parameters(model)} parameters")
    print(f"{latency(model, images, args.repeats) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
