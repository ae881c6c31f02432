"""Every way in which a bug shows. Of two that fit a run equally well, the earlier one is taken."""

from pipeline.symptoms.assertion import OwnAssertion
from pipeline.symptoms.crash import Crash
from pipeline.symptoms.exception import Error
from pipeline.symptoms.graph_break import GraphBreak
from pipeline.symptoms.limits import Hang, Memory
from pipeline.symptoms.missing_error import MissingError
from pipeline.symptoms.printed import Printed
from pipeline.symptoms.recompile import Recompile
from pipeline.symptoms.twin import EagerTwin
from pipeline.symptoms.unequal import UnequalNames
from pipeline.symptoms.warning import Warned
from pipeline.symptoms.way import Way

WAYS: tuple[Way, ...] = (
    Error(),
    Crash(),
    Hang(),
    Memory(),
    OwnAssertion(),
    UnequalNames(),
    EagerTwin(),
    MissingError(),
    GraphBreak(),
    Recompile(),
    Warned(),
    Printed(),
)
