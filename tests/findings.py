from store.finding_records import from_record


def flat_finding(repo, number, kind, verdict, reason, **keys):
    """A finding from the flat keys of its stored record, which are shorter to write than its parts."""
    return from_record({"repo": repo, "number": number, "kind": kind, "verdict": verdict, "reason": reason, **keys})
