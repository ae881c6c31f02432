from dataclasses import replace

from store.diagnoses import Diagnosis, TorchLayer
from store.observations import Frame, Raised
from store.repros import Repro
from store.symptoms import Symptom, SymptomKind
from tests.pipeline.actions.specimens import finding


def diagnosed(number=1, code="x.sin()", error=None, kind=SymptomKind.EXCEPTION, found=None, **diagnosis):
    """A finding that reproduces. ``error`` is a class, a message and perhaps a function of torch's."""
    frames = tuple(Frame("torch/some.py", 7, name) for name in error[2:]) if error else ()
    symptom = Symptom(kind, "it fails", seen=(Raised(*error[:2], frames),) if error else ())
    repro = Repro.of(f"import torch\nx = torch.ones(2)\n{code}\n", "block 1 of the report")
    diagnosis = {"layer": TorchLayer.INDUCTOR, "frame": "".join(error[2:]) if error else ""} | diagnosis
    made = finding("reproduces", number, symptom=symptom, repro=repro, **found or {})
    return replace(made, diagnosis=Diagnosis(**diagnosis))
