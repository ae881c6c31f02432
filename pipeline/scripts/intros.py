"""What the prose just before a block says about it."""

import re

from pipeline.text.cues import Cue, normalise

_WORKS = Cue(
    "the code that follows works",
    r"\b(works?( fine| well| as expected| correctly)?|working|work ?arounds?|(is|runs) (fine|ok|correct)"
    r"|(does|do|will) not (fail|crash|error|break|happen|occur)|no (problems?|issues?)|succeeds|passes"
    r"|solution|fix(ed|es)? (is|it|this|by)|(can|could) (use|try|do)|instead|control)\b",
    matches=("With a list it works:", "This one doesn't crash", "As a workaround", "You could use a view instead"),
    misses=("Run the network below", "The worker dies here", "It crashes:"),
)
_FAILS = Cue(
    "the code that follows fails",
    r"\b(fail\w*|crash\w*|errors?|breaks?|broken|bug|repro\w*|raises?|throws?|wrong|incorrect|mre|not|segfaults?)\b",
    matches=("To reproduce:", "This doesn't work", "I can't get this working", "The second call raises"),
    misses=("With a list it works", "Note the shapes", "For debugging I ran"),
)
_MINIMAL = Cue(
    "the code that follows was cut down",
    r"\b(mini(mal|fied|mi[sz]ed)|smaller|simpler|simplified|shorter|reduced|mre|mwe)\b",
    matches=("A Minimal example:", "I reduced it to this", "Here's a shorter version"),
    misses=("The minimum is wrong:", "My whole training loop"),
)
_CLAUSE_END = Cue(
    "a sentence ends, or turns to its opposite",
    r"[.!?]\s|\n|\b(?:but|however|while|whereas)\b",
    matches=("Floats are fine. Integers", "Floats are fine, but not this"),
    misses=("With torch.ones on 2.1", "The butterfly layer"),
)
_NEAR = 100  # characters; what stands further back is about something else


def _last_clause(intro: str) -> str:
    """Without its code spans, which quote and say nothing about the block."""
    own_words = re.sub(r"`[^`\n]*`", "", normalise(intro))
    return _CLAUSE_END.regex.split(own_words.strip().rstrip(".:"))[-1]


def is_control(intro: str) -> bool:
    """Whether it presents the block as code that works."""
    clause = _last_clause(intro)
    rest, praised = _WORKS.regex.subn("", clause)
    return bool(praised) and not _FAILS.search(rest)


def names_failure(intro: str) -> bool:
    return bool(_FAILS.search(_last_clause(intro)))


def is_minimal(intro: str) -> bool:
    return bool(_MINIMAL.search(normalise(intro[-_NEAR:])))
