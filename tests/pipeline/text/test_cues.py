"""Every cue in the pipeline is checked against the examples that it carries."""

import gc
import importlib
import pkgutil

import pytest

import pipeline
from pipeline.text.cues import Cue, normalise

for module in pkgutil.walk_packages(pipeline.__path__, "pipeline."):
    if ".inside" not in module.name and not module.name.endswith(("__main__", "janitor")):
        importlib.import_module(module.name)
CUES = sorted({each for each in gc.get_objects() if type(each) is Cue}, key=lambda cue: (cue.meaning, cue.pattern))


@pytest.mark.parametrize("cue", CUES, ids=lambda cue: cue.meaning)
def test_a_cue_matches_its_examples_and_misses_the_others(cue):
    def found(text):
        return bool(cue.search(text if cue.verbatim else normalise(text)))

    assert cue.matches and cue.misses
    assert [text for text in cue.matches if not found(text)] == []
    assert [text for text in cue.misses if found(text)] == []


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("This isn’t fixed", "this is not fixed"),
        ("It DOESNT match", "it does not match"),
        ("I can't, won't and cannot", "i can not, will not and can not"),
        ("It's odd, and I'd say it shouldn't", "it is odd, and i would say it should not"),
        ("I want “a constant”", 'i want "a constant"'),
    ],
)
def test_case_quotes_and_contractions_are_normalised(written, read):
    assert normalise(written) == read
