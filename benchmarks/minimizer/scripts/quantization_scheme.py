"""Simulated quantization gives another result under torch.compile."""

import enum

import torch
import torch.nn.functional as F
from torch import nn


class Rounding(enum.Enum):
    NEAREST = 0
    DOWN = 1


class Scheme:
    def __init__(self, bits, symmetric=True, rounding=Rounding.NEAREST):
        self.bits = bits
        self.symmetric = symmetric
        self.rounding = rounding

    def __eq__(self, other):
        return self.bits == other.bits and self.symmetric == other.symmetric

    def __hash__(self):
        return hash((self.bits, self.symmetric))

    def __repr__(self):
        return f"Scheme({self.bits}, symmetric={self.symmetric})"

    def levels(self):
        return 2 ** (self.bits - 1) - 1 if self.symmetric else 2**self.bits - 1


def fake_quantize(x, scheme):
    scale = x.abs().amax() / scheme.levels()
    if scheme.rounding is Rounding.DOWN:
        return torch.floor(x / scale) * scale
    return torch.round(x / scale) * scale


class QuantizedLinear(nn.Module):
    def __init__(self, inputs, outputs, bits):
        super().__init__()
        self.bits = bits
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x, incoming_bits):
        wanted = Scheme(self.bits)
        if Scheme(incoming_bits) != wanted:
            x = fake_quantize(x, wanted)
        return F.linear(x, self.weight, self.bias)


class KeywordSpotter(nn.Module):
    def __init__(self, mels=40, hidden=96, keywords=12):
        super().__init__()
        self.frontend = nn.Conv1d(mels, hidden, kernel_size=5, stride=2)
        self.norm = nn.LayerNorm(hidden)
        self.first = QuantizedLinear(hidden, hidden, bits=4)
        self.second = QuantizedLinear(hidden, hidden, bits=8)
        self.classifier = nn.Linear(hidden, keywords)

    def forward(self, spectrogram):
        x = self.frontend(spectrogram).transpose(1, 2)
        x = self.norm(F.gelu(x))
        x = F.relu(self.first(x, 4))
        x = F.relu(self.second(x, 4))
        return self.classifier(x.mean(dim=1))


def load_batch(batch=8, mels=40, frames=49):
    energy = torch.rand(batch, mels, frames) + 1e-3
    spectrogram = energy.log()
    return (spectrogram - spectrogram.mean()) / spectrogram.std()


def report(name, logits):
    print(f"{name}: mean {logits.mean():.4f}, top {logits.argmax(dim=1).tolist()}")


def main():
    torch.manual_seed(0)
    print("torch", torch.__version__)
    model = KeywordSpotter().eval()
    spectrogram = load_batch()
    with torch.no_grad():
        expected = model(spectrogram)
        report("eager", expected)
        compiled = torch.compile(model, backend="aot_eager")
        actual = compiled(spectrogram)
        report("compiled", actual)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)


if __name__ == "__main__":
    main()
