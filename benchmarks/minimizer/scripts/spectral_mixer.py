"""A forecaster that mixes its channels in the frequency domain, and that Inductor cannot compile."""

import math
import sys
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import nn

options = SimpleNamespace(
    history=96,
    horizon=24,
    channels=7,
    batch=16,
    kernel=25,
    verbose=True,
    compile=True,
)


def say(*words):
    if options.verbose:
        print(*words, file=sys.stderr)


def seasonal_series(batch, length, channels):
    steps = torch.arange(length).view(1, length, 1)
    periods = torch.linspace(6, 48, channels).view(1, 1, channels)
    phases = torch.rand(batch, 1, channels) * 2 * math.pi
    return torch.sin(2 * math.pi * steps / periods + phases) + 0.1 * torch.randn(batch, length, channels)


class InstanceScaler(nn.Module):
    def __init__(self, eps=1e-5):
        super().__init__()
        self.eps = eps

    def forward(self, series):
        mean = series.mean(dim=1, keepdim=True)
        spread = torch.sqrt(series.var(dim=1, keepdim=True, unbiased=False) + self.eps)
        return (series - mean) / spread, mean, spread


class Decomposition(nn.Module):
    def __init__(self, kernel):
        super().__init__()
        self.kernel = kernel

    def forward(self, series):
        padded = F.pad(series.transpose(1, 2), (self.kernel // 2, self.kernel // 2), mode="replicate")
        trend = F.avg_pool1d(padded, self.kernel, stride=1).transpose(1, 2)
        return series - trend, trend


class SpectralMixer(nn.Module):
    def __init__(self, history):
        super().__init__()
        self.history = history

    def forward(self, season):
        spectrum = torch.fft.rfft(season.transpose(1, 2).contiguous(), norm="ortho")
        by_frequency = spectrum.transpose(1, 2)
        mixed = by_frequency + by_frequency.roll(1, dims=2)
        return torch.fft.irfft(mixed, n=self.history, dim=1, norm="ortho")


class Forecaster(nn.Module):
    def __init__(self, history, horizon, kernel):
        super().__init__()
        self.scaler = InstanceScaler()
        self.decomposition = Decomposition(kernel)
        self.mixer = SpectralMixer(history)
        self.season_head = nn.Linear(history, horizon)
        self.trend_head = nn.Linear(history, horizon)

    def forward(self, series):
        scaled, mean, spread = self.scaler(series)
        season, trend = self.decomposition(scaled)
        season = self.mixer(season)
        forecast = self.season_head(season.transpose(1, 2)) + self.trend_head(trend.transpose(1, 2))
        return forecast.transpose(1, 2) * spread + mean


def evaluate(model, series):
    past, future = series[:, : options.history], series[:, options.history :]
    with torch.no_grad():
        forecast = model(past)
    return {"mse": F.mse_loss(forecast, future).item(), "mae": F.l1_loss(forecast, future).item()}


torch.manual_seed(2024)
torch.set_float32_matmul_precision("high")
forecaster = Forecaster(options.history, options.horizon, options.kernel).eval()
if options.compile:
    forecaster = torch.compile(forecaster, dynamic=False)
data = seasonal_series(options.batch, options.history + options.horizon, options.channels)
say("data:", tuple(data.shape))
for name, value in evaluate(forecaster, data).items():
    say(f"{name}: {value:.4f}")
