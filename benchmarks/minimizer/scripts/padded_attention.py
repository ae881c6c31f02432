"""A decoder that gives NaN for left-padded prompts."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn

PAD = 0


@dataclass
class Config:
    vocabulary: int = 256
    dim: int = 64
    heads: int = 4
    layers: int = 2
    context: int = 32
    dropout: float = 0.0


class RMSNorm(nn.Module):
    def __init__(self, dim, eps=1e-6):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(dim))

    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps) * self.weight


class Attention(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.heads = config.heads
        self.dropout = config.dropout
        self.qkv = nn.Linear(config.dim, 3 * config.dim, bias=False)
        self.out = nn.Linear(config.dim, config.dim, bias=False)

    def forward(self, x, mask):
        batch, length, dim = x.shape
        q, k, v = self.qkv(x).split(dim, dim=2)
        q = q.view(batch, length, self.heads, dim // self.heads).transpose(1, 2)
        k = k.view(batch, length, self.heads, dim // self.heads).transpose(1, 2)
        v = v.view(batch, length, self.heads, dim // self.heads).transpose(1, 2)
        y = F.scaled_dot_product_attention(q, k, v, attn_mask=mask, dropout_p=self.dropout if self.training else 0.0)
        return self.out(y.transpose(1, 2).reshape(batch, length, dim))


class FeedForward(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.gate = nn.Linear(config.dim, 4 * config.dim, bias=False)
        self.up = nn.Linear(config.dim, 4 * config.dim, bias=False)
        self.down = nn.Linear(4 * config.dim, config.dim, bias=False)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Block(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.attention_norm = RMSNorm(config.dim)
        self.attention = Attention(config)
        self.feed_forward_norm = RMSNorm(config.dim)
        self.feed_forward = FeedForward(config)

    def forward(self, x, mask):
        x = x + self.attention(self.attention_norm(x), mask)
        return x + self.feed_forward(self.feed_forward_norm(x))


class Decoder(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.tokens = nn.Embedding(config.vocabulary, config.dim)
        self.positions = nn.Embedding(config.context, config.dim)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = RMSNorm(config.dim)
        self.head = nn.Linear(config.dim, config.vocabulary, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, tokens):
        length = tokens.size(1)
        causal = torch.ones(length, length, dtype=torch.bool).tril()
        mask = causal & (tokens != PAD)[:, None, None, :]
        x = self.tokens(tokens) * math.sqrt(self.config.dim) + self.positions(torch.arange(length))
        for block in self.blocks:
            x = block(x, mask)
        return self.head(self.norm(x))

    @torch.no_grad()
    def generate(self, tokens, count, temperature=1.0, top_k=None):
        for _ in range(count):
            logits = self(tokens[:, -self.config.context :])[:, -1] / temperature
            if top_k is not None:
                floor = torch.topk(logits, top_k).values[:, [-1]]
                logits[logits < floor] = -float("inf")
            tokens = torch.cat([tokens, torch.multinomial(logits.softmax(-1), 1)], dim=1)
        return tokens


def encode(prompts):
    rows = [list(prompt.encode()) for prompt in prompts]
    longest = max(len(row) for row in rows)
    return torch.tensor([[PAD] * (longest - len(row)) + row for row in rows])


def decode(tokens):
    return [bytes(token for token in row if token != PAD).decode(errors="replace") for row in tokens.tolist()]


def main():
    torch.manual_seed(1234)
    model = Decoder(Config()).eval()
    tokens = encode(["a longer prompt", "short"])
    print("tokens:", tokens.shape)
    with torch.no_grad():
        logits = model(tokens)
    print("logits:", logits.shape, logits.dtype)
    assert not logits.isnan().any(), "the logits contain NaN"
    print(decode(model.generate(tokens, 4, top_k=10)))


if __name__ == "__main__":
    main()
