"""Records come back as they went in, and history is kept."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

from store.finding_tables import Changed, Tally, Unlock
from store.findings import Flag, Kind, Outcome, Ruling, Verdict
from store.issues import Author, Comment, Issue, IssueKey, digest
from store.notes import Note
from store.observations import Frame, Raised
from store.repros import Repro, Source
from store.runs import Capability, Environment, Limit, Mode, Run, RunKey
from store.symptoms import Symptom, SymptomKind
from tests.findings import flat_finding

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
AWKWARD = '\'); DROP TABLE issues; -- "漢" \\ 🐛\n'
ERROR = Raised("ValueError", AWKWARD, (Frame("repro.py", 1, "<module>", "f()"),))


def finding(number, verdict=Verdict.FIXED, **fields):
    return flat_finding("a/b", number, Kind.BUG, verdict, AWKWARD, **fields)


def test_an_edited_issue_replaces_the_old_one_with_its_comments(store):
    comments = (Comment(AWKWARD, Author("x", "MEMBER"), NOW.astimezone(timezone(timedelta(hours=9)))), Comment("two"))
    issue = Issue("a/b", 1, AWKWARD, AWKWARD, labels=(AWKWARD,), created_at=NOW, comments=comments, comment_count=2)
    namesake = Issue("c/d", 1, comments=(Comment("other"),))
    store.issues.save([issue, namesake])
    assert store.issues.get([namesake.key, IssueKey("a/b", 2), issue.key]) == [namesake, issue]
    edited = replace(issue, body="new", comments=comments[1:])
    store.issues.save([edited, namesake])
    assert store.issues.get([issue.key, namesake.key]) == [edited, namesake]


def test_a_new_finding_becomes_current_and_the_old_one_history(store):
    old = finding(
        1,
        Verdict.FLAKY,
        repro=Repro.of("f()", "body").repaired("import f\nf()", "imports", AWKWARD),
        symptom=Symptom(SymptomKind.EXCEPTION, "raises", errors=(ERROR,)),
        flags=(Flag(1, "network", "why"),),
        releases=(("2.6.0", Outcome.BUG),),
        ratio=(3, 20),
    )
    new = finding(1, fixed_in="2.8.0")
    store.findings.save([old, finding(2)])
    store.findings.save([new])
    assert store.findings.history(new.key) == [old, new]
    assert list(store.findings.pages()) == [[new, finding(2)]]


def test_changed_verdicts_are_counted_from_a_moment(store):
    store.findings.save([finding(1), finding(2), finding(3), finding(4)])
    latest = store.findings.latest()
    store.findings.save([finding(number, Verdict.REPRODUCES) for number in (3, 2, 1, 4, 5)])
    store.findings.save([finding(4)])
    assert store.findings.changes_since(latest, 2) == [
        Changed(Verdict.FIXED, Verdict.REPRODUCES, 3, (finding(1).key, finding(2).key)),
        Changed(None, Verdict.REPRODUCES, 1, (finding(5).key,)),
    ]
    stamps = store.findings.stamps([finding(number).key for number in (9, 4, 1)])
    assert [each and each.verdict for _, each in stamps] == [None, Verdict.FIXED, Verdict.REPRODUCES]


def test_findings_are_selected_counted_and_ranked(store):
    waiting = [finding(n, Verdict.NEEDS_PACKAGES, needs=needs) for n, needs in ((3, ("a", "z")), (4, ("z",)))]
    files = replace(finding(5, Verdict.NEEDS_FILES, needs=("model.pt",)), kind=Kind.FEATURE)
    store.findings.save([finding(1, strong=True, fixed_in="2.8.0"), finding(2, fixed_in="2.8.0"), *waiting, files])
    assert [key.number for key in store.findings.keys([Verdict.FIXED, Verdict.NEEDS_FILES], [Kind.BUG])] == [1, 2]
    assert store.findings.tallies([IssueKey("a/b", number) for number in (1, 3, 4)]) == [
        Tally(Verdict.FIXED, "2.8.0", True, 1),
        Tally(Verdict.NEEDS_PACKAGES, None, False, 2),
    ]
    assert store.findings.unlocks() == [Unlock(Verdict.NEEDS_PACKAGES, "z", 2), Unlock(Verdict.NEEDS_PACKAGES, "a", 1)]
    assert store.findings.unlocks([waiting[1].key]) == [Unlock(Verdict.NEEDS_PACKAGES, "z", 1)]
    assert store.findings.tallies([]) == []


def test_a_run_that_is_saved_twice_is_recorded_once_and_a_repeat_is_not_swallowed(store):
    first = Run(RunKey(digest("f()"), "env", Mode.WARM, 0, 0), "2.6.0", "build", 1, errors=(ERROR,), stdout=AWKWARD)
    repeat = replace(first, key=replace(first.key, attempt=1))
    stopped = replace(first, limit=Limit.TIME, limit_value=1.0)
    store.runs.save([("f()", first), ("f()", first)])
    store.runs.save([("f()", each) for each in (replace(first, stdout="again"), repeat, stopped)])
    assert len(store.runs.of_script("f()")) == 3
    assert store.runs.get([stopped.id, "unknown", first.id, repeat.id]) == [stopped, first, repeat]


def test_an_environment_is_recorded_once(store):
    environment = Environment("id", "2.6.0", "2.6.0", "b", "/p", "3.11.9", "conda", ("/",), (Capability.EAGER,))
    store.runs.save_environments([environment])
    store.runs.save_environments([environment])
    assert store.runs.environments() == [environment]


def test_a_sweep_is_unfinished_until_it_says_otherwise(store):
    first, second = (store.sweeps.start("file", ["2.6.0"], NOW) for _ in range(2))
    store.sweeps.update(first, 5, 5, NOW)
    store.sweeps.update(second, 1, 5)
    assert [(each.id, each.done, each.finished_at) for each in store.sweeps.all()] == [(1, 5, NOW), (2, 1, None)]


def test_a_ruling_holds_for_one_script_until_it_is_taken_back(store):
    key = IssueKey("a/b", 1)
    for script, ruling in (("one", Ruling.ALLOW), ("two", Ruling.SKIP), ("one", None)):
        store.issues.rule(key, script, ruling, "me", NOW)
    assert store.issues.guidance()[key].rulings == ((digest("two"), Ruling.SKIP),)


def test_the_codes_of_notes_and_the_source_of_a_script_are_stored(store):
    reason, note = Note("closed", (), "It is closed."), Note("gap", (("last_bad", AWKWARD),), AWKWARD)
    coded = replace(finding(1), reason=reason, notes=(note,), repro=Repro.of("f()", "a.py", Source.FILE))
    store.findings.save([coded])
    assert store.findings.get([coded.key]) == [coded]
