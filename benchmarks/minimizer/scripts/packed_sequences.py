"""Packs a padded batch for an attention kernel that takes int32 offsets."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F


@dataclass
class Packing:
    batch: int = 12
    length: int = 40
    vocabulary: int = 500
    pad_id: int = 0
    block: int = 16


class Tokenizer:
    def __init__(self, vocabulary):
        self.vocabulary = vocabulary
        self.known = {}

    def word_id(self, word):
        if word not in self.known:
            self.known[word] = 1 + len(self.known) % (self.vocabulary - 1)
        return self.known[word]

    def __call__(self, text):
        return [self.word_id(word) for word in text.lower().split()]


def sentences(count):
    words = ["the", "quick", "kernel", "reads", "every", "offset", "as", "a", "small", "integer"]
    return [" ".join(words[: 3 + index % 7] * (1 + index % 3)) for index in range(count)]


def collate(rows, packing):
    tokens = torch.full((len(rows), packing.length), packing.pad_id)
    for index, row in enumerate(rows):
        tokens[index, : len(row)] = torch.tensor(row)
    return tokens


def round_up(values, block):
    return (values + block - 1) // block * block


def describe(name, offsets):
    print(f"{name}: {offsets.dtype}, {offsets.tolist()}")


def padding_share(tokens, pad_id):
    return (tokens == pad_id).float().mean().item()


class Packer(torch.nn.Module):
    def __init__(self, packing):
        super().__init__()
        self.pad_id = packing.pad_id
        self.block = packing.block

    def lengths(self, tokens):
        real = tokens != self.pad_id
        return real.sum(dim=1)

    def forward(self, tokens):
        lengths = self.lengths(tokens)
        if self.block > 1:
            lengths = round_up(lengths, self.block)
        slots = torch.ones(tokens.size(0), dtype=torch.int32).cumsum(0, dtype=torch.int32)
        starts = F.pad(lengths.cumsum(0), (1, 0))
        return starts, slots


def check(packing):
    tokenizer = Tokenizer(packing.vocabulary)
    tokens = collate([tokenizer(text) for text in sentences(packing.batch)], packing)
    print(f"padding: {padding_share(tokens, packing.pad_id):.0%}")
    packer = Packer(packing)
    expected_starts, expected_slots = packer(tokens)
    starts, slots = torch.compile(packer)(tokens)
    describe("starts", starts)
    describe("slots", slots)
    torch.testing.assert_close(starts, expected_starts)
    torch.testing.assert_close(slots, expected_slots)


if __name__ == "__main__":
    check(Packing())
