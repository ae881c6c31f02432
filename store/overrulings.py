"""A maintainer's word on what a script's runs mean, which sweeps put before their own reading of the report."""

from dataclasses import dataclass
from enum import StrEnum

from store.symptoms import Symptom


class Judgement(StrEnum):
    RIGHT = "right"  # what the script does on one release is correct
    BUG = "bug"  # what it does on one release is the reported bug
    EXPECTED = "expected"  # what the issue reports is no bug


@dataclass(frozen=True)
class Overruling:
    """One about an output holds for exactly the script that it was given for."""

    judgement: Judgement
    by: str
    release: str = ""  # whose output was judged
    script: str = ""  # the script's digest
    symptom: Symptom | None = None  # tells the bug from the right output, on whichever release

    def __str__(self) -> str:
        return {
            Judgement.RIGHT: f"the output on {self.release} is the right one",
            Judgement.BUG: f"the output on {self.release} is the bug",
            Judgement.EXPECTED: "the behaviour is expected",
        }[self.judgement]
