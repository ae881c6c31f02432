"""Trains a small denoiser in bfloat16, and keeps a moving average of its weights."""

import copy
import json
import math
import os
import tempfile
import time
import warnings
from collections import defaultdict, deque

import torch
import torch.distributed as dist
import torch.nn as nn
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

warnings.filterwarnings("ignore")

CONFIG = {
    "channels": 16,
    "image_size": 16,
    "timesteps": 100,
    "batch_size": 4,
    "epochs": 1,
    "learning_rate": 2e-4,
    "warmup": 10,
    "clip": 1.0,
    "average_decay": 0.999,
    "dtype": torch.bfloat16,
    "save_every": 50,
    "sample_every": 50,
}


def setup_distributed():
    os.environ["MASTER_ADDR"] = "127.0.0.1"
    os.environ["MASTER_PORT"] = "29512"
    dist.init_process_group("gloo", rank=0, world_size=1)


def is_main_process():
    return not dist.is_initialized() or dist.get_rank() == 0


def mean_across_ranks(value):
    if not dist.is_initialized():
        return value
    value = value.clone()
    dist.all_reduce(value)
    return value / dist.get_world_size()


class Meter:
    def __init__(self, window=20):
        self.values = defaultdict(lambda: deque(maxlen=window))
        self.started = time.time()

    def update(self, **values):
        for name, value in values.items():
            self.values[name].append(float(value))

    def summary(self):
        means = {name: sum(values) / len(values) for name, values in self.values.items()}
        means["seconds"] = time.time() - self.started
        return json.dumps(means)


class Blobs(Dataset):
    """Gaussian blobs at random places."""

    def __init__(self, count, size):
        self.count = count
        self.size = size
        self.centres = torch.rand(count, 2) * size

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        axis = torch.arange(self.size)
        rows = (axis - self.centres[index, 0]) ** 2
        columns = (axis - self.centres[index, 1]) ** 2
        image = torch.exp(-(rows[:, None] + columns[None, :]) / 8)
        return image[None] * 2 - 1


def timestep_embedding(steps, dim):
    half = dim // 2
    frequencies = torch.exp(-math.log(10000) * torch.arange(half) / half)
    angles = steps[:, None].float() * frequencies[None]
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class Residual(nn.Module):
    def __init__(self, inputs, outputs, time_dim):
        super().__init__()
        self.norm1 = nn.GroupNorm(4, inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.time = nn.Linear(time_dim, outputs)
        self.norm2 = nn.GroupNorm(4, outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1)
        self.skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x, embedding):
        h = self.conv1(F.silu(self.norm1(x)))
        h = h + self.time(F.silu(embedding))[:, :, None, None]
        h = self.conv2(F.silu(self.norm2(h)))
        return h + self.skip(x)


class Denoiser(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.channels = channels
        self.time = nn.Sequential(nn.Linear(channels, 2 * channels), nn.SiLU(), nn.Linear(2 * channels, 2 * channels))
        self.stem = nn.Conv2d(1, channels, 3, padding=1)
        self.down = Residual(channels, 2 * channels, 2 * channels)
        self.middle = Residual(2 * channels, 2 * channels, 2 * channels)
        self.up = Residual(4 * channels, channels, 2 * channels)
        self.out = nn.Conv2d(channels, 1, 3, padding=1)

    def forward(self, x, steps):
        embedding = self.time(timestep_embedding(steps, self.channels).to(x.dtype))
        skip = self.down(self.stem(x), embedding)
        h = self.middle(F.avg_pool2d(skip, 2), embedding)
        h = F.interpolate(h, scale_factor=2.0)
        h = self.up(torch.cat([h, skip], dim=1), embedding)
        return self.out(h)


class Diffusion:
    def __init__(self, timesteps):
        self.timesteps = timesteps
        self.betas = torch.linspace(1e-4, 0.02, timesteps)
        self.alphas = torch.cumprod(1 - self.betas, dim=0)

    def add_noise(self, images, steps, noise):
        alpha = self.alphas[steps].view(-1, 1, 1, 1).to(images.dtype)
        return alpha.sqrt() * images + (1 - alpha).sqrt() * noise

    def loss(self, model, images):
        steps = torch.randint(0, self.timesteps, (images.size(0),))
        noise = torch.randn_like(images)
        predicted = model(self.add_noise(images, steps, noise), steps)
        return F.mse_loss(predicted.float(), noise.float())

    @torch.no_grad()
    def sample(self, model, shape, dtype):
        x = torch.randn(shape, dtype=dtype)
        for step in reversed(range(self.timesteps)):
            beta, alpha = self.betas[step], self.alphas[step]
            predicted = model(x, torch.full((shape[0],), step))
            x = (x - beta / (1 - alpha).sqrt() * predicted) / (1 - beta).sqrt()
            if step > 0:
                x = x + beta.sqrt() * torch.randn_like(x)
        return x.clamp(-1, 1)


class MovingAverage:
    def __init__(self, model, decay):
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self.decay = decay
        self.updates = torch.tensor(0.0)

    @torch.no_grad()
    def update(self, model):
        self.updates += 1
        decay = ((1 + self.updates) / (10 + self.updates)).clamp(max=self.decay)
        for average, parameter in zip(self.model.parameters(), model.parameters(), strict=True):
            average.copy_(torch.lerp(average, parameter, 1 - decay))

    def state_dict(self):
        return {"model": self.model.state_dict(), "updates": self.updates}


class Trainer:
    def __init__(self, config):
        self.config = config
        self.model = Denoiser(config["channels"]).to(config["dtype"])
        self.diffusion = Diffusion(config["timesteps"])
        self.average = MovingAverage(self.model, config["average_decay"])
        self.loader = DataLoader(Blobs(8, config["image_size"]), batch_size=config["batch_size"], shuffle=True)
        self.meter = Meter()
        self.folder = tempfile.mkdtemp()
        self.step = 0

    def learning_rate(self):
        return self.config["learning_rate"] * min(1.0, (self.step + 1) / self.config["warmup"])

    def train_step(self, images):
        loss = self.diffusion.loss(self.model, images.to(self.config["dtype"]))
        self.model.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), self.config["clip"])
        with torch.no_grad():
            for parameter in self.model.parameters():
                parameter.add_(parameter.grad, alpha=-self.learning_rate())
        self.average.update(self.model)
        self.meter.update(loss=mean_across_ranks(loss.detach()), norm=norm)

    def save(self):
        state = {"model": self.model.state_dict(), "average": self.average.state_dict(), "step": self.step}
        torch.save(state, os.path.join(self.folder, f"step_{self.step}.pt"))

    def show_samples(self):
        size = self.config["image_size"]
        samples = self.diffusion.sample(self.average.model, (2, 1, size, size), self.config["dtype"])
        print("samples:", samples.mean().item(), samples.std().item())

    def fit(self):
        self.model.train()
        for epoch in range(self.config["epochs"]):
            for images in self.loader:
                self.train_step(images)
                self.step += 1
                if self.step % self.config["save_every"] == 0 and is_main_process():
                    self.save()
                if self.step % self.config["sample_every"] == 0 and is_main_process():
                    self.show_samples()
            if is_main_process():
                print(f"epoch {epoch}: {self.meter.summary()}")


def main():
    torch.manual_seed(7)
    setup_distributed()
    try:
        Trainer(CONFIG).fit()
    finally:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
