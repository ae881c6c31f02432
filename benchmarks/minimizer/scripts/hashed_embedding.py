"""A click-through model whose sparse ids are hashed into a fixed number of buckets."""

import logging
import random
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import nn

logging.basicConfig(level=logging.INFO)
log = logging.getLogger("ctr")

MISSING_ID = torch.iinfo(torch.int64).min


@dataclass
class FeatureSpec:
    name: str
    buckets: int = -1  # -1 means that the ids are used as they are
    width: int = 16


@dataclass
class Settings:
    batch_size: int = 128
    dense_features: int = 13
    hidden: int = 64
    steps: int = 3
    learning_rate: float = 0.01
    features: list = field(default_factory=list)


def make_batch(settings):
    dense = torch.randn(settings.batch_size, settings.dense_features)
    ids = torch.randint(0, 1000, (settings.batch_size, len(settings.features)))
    ids[0, -1] = MISSING_ID
    clicks = (torch.rand(settings.batch_size) > 0.8).float()
    return dense, ids, clicks


class HashedEmbedding(nn.Module):
    def __init__(self, spec):
        super().__init__()
        self.buckets = spec.buckets
        self.table = nn.Embedding(max(spec.buckets, 1000), spec.width)
        nn.init.normal_(self.table.weight, std=0.01)

    def forward(self, ids):
        slots = torch.remainder(ids, self.buckets)
        return self.table(slots.abs())


class ClickModel(nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.embeddings = nn.ModuleList([HashedEmbedding(spec) for spec in settings.features])
        self.bottom = nn.Sequential(
            nn.Linear(settings.dense_features, settings.hidden),
            nn.ReLU(),
            nn.Linear(settings.hidden, 16),
        )
        self.top = nn.Sequential(
            nn.Linear(16 * (len(settings.features) + 1), settings.hidden),
            nn.ReLU(),
            nn.Dropout(0.1),
            nn.Linear(settings.hidden, 1),
        )

    def forward(self, dense, ids):
        parts = [self.bottom(torch.log1p(dense.abs()))]
        for column, embedding in enumerate(self.embeddings):
            parts.append(embedding(ids[:, column]))
        return self.top(torch.cat(parts, dim=1)).squeeze(1)


def area_under_curve(scores, clicks):
    order = scores.argsort()
    ranks = torch.empty_like(order)
    ranks[order] = torch.arange(len(order))
    positives = clicks.sum()
    negatives = len(clicks) - positives
    return ((ranks * clicks).sum() - positives * (positives - 1) / 2) / (positives * negatives)


def train(settings):
    model = ClickModel(settings)
    log.info("parameters: %d", sum(p.numel() for p in model.parameters()))
    for step in range(settings.steps):
        dense, ids, clicks = make_batch(settings)
        scores = model(dense, ids)
        loss = F.binary_cross_entropy_with_logits(scores, clicks)
        model.zero_grad()
        loss.backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= settings.learning_rate * parameter.grad
        log.info("step %d: loss %.4f, auc %.3f", step, loss.item(), area_under_curve(scores, clicks))
    return model


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    specs = [FeatureSpec("user", 997), FeatureSpec("site", 251), FeatureSpec("campaign")]
    train(Settings(features=specs))
