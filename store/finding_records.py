"""A finding as the JSON of the `record` column: flat, with its notes as sentences and their codes beside them.

A field or a note's code can be removed with no migration: an unknown key is ignored, and a note keeps its sentence.
A renamed field, a new one with no default, and a removed member of an enum each need one.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter

from store.findings import Blocked, CiFinding, Contrast, Finding, Measured, Reduced, Reported, Span, Trust

_FINDING = TypeAdapter(Finding)
_PARTS: tuple[tuple[str, type, str], ...] = (
    ("reported", Reported, "reported_{}"),
    ("measured", Measured, "{}"),
    ("contrast", Contrast, "contrast_{}"),
    ("span", Span, "{}"),
    ("trust", Trust, "{}"),
    ("blocked", Blocked, "{}"),
    ("reduced", Reduced, "{}"),
    ("ci", CiFinding, "{}"),
)
# For each key of the record, the part of a finding that holds it, and its name there.
_HOMES = {key.format(field.name): (part, field.name) for part, record, key in _PARTS for field in fields(record)}


def to_record(finding: Finding) -> dict[str, Any]:
    """Without its repro, which has a table of its own."""
    record: dict[str, Any] = _FINDING.dump_python(finding, mode="json", exclude={"repro"}, exclude_defaults=True)
    for part, _, key in _PARTS:
        record |= {key.format(name): value for name, value in record.pop(part, {}).items()}
    remarks = (finding.reason, *finding.notes)
    record["codes"] = [{"code": note.code, "values": dict(note.values)} for note in remarks]
    record["reason"] = finding.reason.text
    if finding.notes:
        record["notes"] = [note.text for note in finding.notes]
    if finding.repro:
        record["source"] = finding.repro.origin.source.value
    if finding.repro and finding.repro.origin.author:
        record |= {"author": finding.repro.origin.author, "model": finding.repro.origin.model}
    return record


def from_record(record: Mapping[str, Any]) -> Finding:
    nested: dict[str, Any] = {}
    for key, value in record.items():
        if key in _HOMES:
            part, name = _HOMES[key]
            nested.setdefault(part, {})[name] = value
        else:
            nested[key] = value
    sentences = [record["reason"], *record.get("notes", ())]
    nested["reason"], *nested["notes"] = (
        {"code": code["code"], "values": list(code["values"].items()), "text": text}
        for code, text in zip(record["codes"], sentences, strict=True)
    )
    return _FINDING.validate_python(nested)
