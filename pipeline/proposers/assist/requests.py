"""One request to a model, and its size."""

from dataclasses import dataclass

# Tokenizers differ, and most would have to be downloaded. Code and tracebacks take 3 to 4 bytes a token.
_BYTES_PER_TOKEN = 3
_TOKENS_PER_MESSAGE = 8  # for the marks around it


def estimate_tokens(*texts: str) -> int:
    return sum(len(text.encode()) // _BYTES_PER_TOKEN + _TOKENS_PER_MESSAGE for text in texts)


@dataclass(frozen=True)
class Request:
    instructions: str
    earlier: tuple[tuple[str, str], ...]  # each prompt so far, with its answer
    prompt: str
    answer_tokens: int
    seconds: float

    @property
    def input_tokens(self) -> int:
        return estimate_tokens(self.instructions, *(text for turn in self.earlier for text in turn), self.prompt)

    @property
    def most_tokens(self) -> int:
        return self.input_tokens + self.answer_tokens
