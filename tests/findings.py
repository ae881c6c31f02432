from pipeline.rules import FINDING_RULES
from store.finding_records import from_record


def flat_finding(repo, number, kind, verdict, reason, issue_digest="", **keys):
    """A finding from the flat keys of its stored record, which are shorter to write than its parts."""
    codes = [{"code": "uncoded", "values": {}}] * (1 + len(keys.get("notes", ())))
    defaults = {"codes": codes, "inputs": {"text": issue_digest, "rules": FINDING_RULES}}
    record = {"repo": repo, "number": number, "kind": kind, "verdict": verdict, "reason": reason}
    return from_record(record | defaults | keys)
