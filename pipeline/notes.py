"""Every reason and note of a finding: a code, and the sentence that it is worded as."""

from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, unique

from store.findings import Finding, Verdict
from store.notes import Note


@unique
class Code(Enum):
    """Calling one gives a note that is not yet worded. Its name in lower case is the code in reports."""

    # Before anything runs.
    NOT_RUN = "It has a script, which this sweep did not run."
    NOT_SWEPT = "No sweep has reached it yet."
    CLOSED = "It is closed."
    RESOLVED = "A comment says that it is resolved, and nobody has disputed that since."
    MARKED_DUPLICATE = "A comment marks it as a duplicate of #{other}."
    SAME_TEXT = "It repeats the text of #{other}."
    LABELLED_DUPLICATE = "It is labelled as a duplicate."
    NOT_A_BUG = "It is {what}, going by {basis}."
    REQUEST_WITHOUT_SCRIPT = "It is a feature request, going by {basis}, and has no script."
    NO_SYMPTOM = "It has a script, but names neither an error nor the expected behaviour."
    IDLE_SCRIPT = "Its code only defines things, and no way of calling them showed the reported error."
    SCREENSHOT = "It has a screenshot, and no code as text."
    OTHER_PLATFORM = "It is about {platform}, which is not available here, and has no script that could do without."
    NO_SCRIPT = "It has no Python script that stands alone."
    TOO_LONG = "A post is longer than the {limit} characters that are read (input.text_characters)."
    STALE = "It is unassigned, nobody has written in it since {day}, and it says too little to act on."
    NOTHING_TO_GO_ON = "The report has no code, steps or link, and does not locate the fault."
    WORDS_MAY_DO = "The report has no code or steps, but its words may do for someone who knows that part of torch."
    HAS_SUBSTANCE = "The report {what}, so its reporter is not asked for a reproduction."
    KIND_IS_A_GUESS = "Its kind is only a guess from {basis}."
    CONFIRMED = "A comment confirmed it on {day}."
    HELD = "The script was not run: {why}."

    # The bug showed.
    FIXED = "The bug shows on {last_bad} ({shown}), and the {noun} {ends} from {fixed_in}."
    REPRODUCES = "torch {current} still shows the bug: {shown}."
    FLAKY = "torch {current} shows the bug in {shown_in} of {runs} runs: {shown}."
    CANNOT_RUN_NOW = "The bug shows on {last_bad}, but {current} cannot run the {noun}: {ending}."
    NOT_REACHED = (
        "The bug shows on {last_bad}, but on {current} the script never gets past the statement that showed it."
    )
    OTHER_OUTPUT = (
        "It prints the reported output on {last_bad} and another on {current}, which may or may not be right."
    )
    FAILS_OTHERWISE = "The bug shows on {last_bad}, and {current} fails in another way: {ending}."
    OBSERVING_CHANGED_IT = "The script ends differently when it is not observed, so its runs are no evidence."
    ONLY_OBSERVED = "The script does not fail by itself: torchscrub observed the bug while it ran."
    CASES_REMAIN = "Of {before} cases on {release}, these remain: {cases}."
    ONLY_ROUNDING = "The compiled values are within rounding of eager mode's."
    ONLY_RANDOM_NUMBERS = "The compiled call draws random numbers, and a compiler may draw others than eager mode."
    MAY_BE_A_CONTROL = "The report is about something else than this error, which it may show only for comparison."
    CAME_BACK = "It was fixed for a while, and came back in {release}."
    SAID_RESOLVED = "A comment says that it is resolved."
    SINGLE_RELEASE = "With a single release there was no bisection."
    FORKS_DIFFER = "Forks of a warm process behave differently, so every run was a new process."
    FIXED_SEED = "With torch.manual_seed({seed}) and PYTHONHASHSEED={seed} it showed in {shown_in} of {runs} runs."
    WAS_FLAKY = "It showed in {shown_in} of {runs} runs on {release}, and in none of {passes} now."
    GAP = "No release between {last_bad} and {fixed_in} shows it or passes."
    RAISES_AS_EAGER = "It now raises what eager raises: {error}."
    RAISES_AS_ASKED = "It now raises an error, as the report asks: {error}."
    RAISES_REWORDED = "The error that the report finds unclear has given way to {error}."
    RAISES_AS_RULED = "It now raises the error that a maintainer called right: {error}."
    RAISES_INSTEAD = "The line that crashed now raises {error}."

    # A maintainer's rulings.
    OVERRULED = "{by} ruled that {what}."
    RULED_EXPECTED = "{by} ruled that the behaviour is expected."
    RULING_UNUSED = "{by} ruled that {what}, but the script has changed since, or no release in use shows that bug."

    # The vetoes of pipeline/verdict/vetoes.py.
    REPORT_IS_NEWER = "It was reported on {reported}, which is newer than {current}, so a pass does not show a fix."
    REPORT_HAS_THE_FIX = (
        "The {noun} passes from {fixed_in}, yet the report is about {reported}, so it may be another bug."
    )
    TOO_RARE = "It showed in {shown_in} of {runs} runs on {release}, too rarely for {passes} passes to prove a fix."
    NO_COLD_PASS = "No new process got to the end on {current}, and a fork can hide a bug."
    OTHER_SCRIPT_FAILS = "One script passes from {fixed_in}, but the one in {origin} still fails: {ending}."
    DIFFERS_FROM_EAGER = "The script passes from {fixed_in}, but its compiled result now differs from the eager one."
    UNQUOTED = "The report quotes no symptom; the baseline is what went wrong on {last_bad}."
    REPORTED_RELEASE_PASSES = "It passes on {reported}, which the report is about, so {last_bad} may show another bug."
    ONLY_CHANGED = "The output has changed as that of a mended bug does, but the report does not say what is right."
    UNJUDGED_ERROR = "Whether that error is the right answer is for a maintainer to say."
    AT_A_LIMIT = "A script can reach one of our limits, or stay under it, for other reasons than the bug."
    COUNTED_RECOMPILES = "How many recompiles are too many was taken from a run near the reported version."
    UNFINISHED_RUNS = "Some runs on {current} could not finish."
    UNCOMPARED = "The compiled result on {current} could not be compared with eager mode: {why}."
    NEIGHBOUR = "The same symptom shows before and after the fix {how}."
    OTHER_SYMPTOM = "Something else that the report may mean still shows on {current}: {what}."
    DISSENT = "A comment confirms the bug, and may be about {fixed_in} or later."
    UNRUN_SCRIPT = "The script in {origin} could not be run."
    ERROR_REMAINS = "The script in {origin} still meets an error: {ending}."
    UNTESTED_WITH = "It was not tested with {what}."
    OTHER_GPU = "It passed on {ours}, and the report is about a {theirs}."
    PACKAGES_DIFFER = "The version of {packages} also differs across the fix, which may therefore not be torch's."
    SCALAR_KERNELS = "Inductor cannot vectorize in the environment of {current}."
    READS_VERSION = "The script looks at torch's version, and may do something else on {current}."
    GUESSED_SCRIPT = "We guessed how to call the reporter's code."
    DERIVED_SCRIPT = "The script was derived from a test's name, and is not that test."
    TWO_CHECKOUTS = "The failure and the pass come from two checkouts, so the test itself may have changed."
    POLLUTION_UNRULED = "Pollution is not ruled out, since the run with its {company} did not reach it ({ending})."
    ASKS_FOR_MORE = "It is {what}, and may ask for more than its script shows."
    LISTS_MORE = "The report lists other tasks or issues, which its script may not cover."
    NOT_THE_QUOTED_ERROR = "The script was submitted, and what it shows is not an error that the reporter quotes."
    OFF_TOPIC = "What goes wrong in the submitted script uses nothing that the report names."

    # Submitted scripts.
    UNCONTROLLED_FAILURE = "Nothing passes the submitted script, so check that it makes a valid call."
    OTHER_SUBMISSION = "A script that {author} submitted still shows a bug on {current}."
    NOT_OPEN = "No script can change its finding. {why}"
    FORBIDDEN = "Line {line} {what}, which a submitted script may not."
    ECHOES_ERROR = "The script itself supplies the words of the error, which must be torch's."
    NOT_TORCHS_ERROR = "The error on {release} does not come out of torch: {ending}."
    NO_ORACLE = "Line {line} must compare with eager mode, NumPy, float64 or values that the report quotes. It {why}."
    FAILS_WHATEVER = "No release passes the script, and nothing tells its failure from a mistake in it: {ending}."
    FAILS_UNCOMPILED = "The report is about a compiler, and the script fails alike with nothing compiled: {ending}."

    # The bug showed nowhere.
    NEEDS_PACKAGES = "The {noun} needs {packages}, which is not allowed (see `envs allow`) or cannot be had."
    NEEDS_HARDWARE = "It needs {hardware}, which is not available here, and the bug did not show without it."
    NEEDS_FILE = "The {noun} reads {file}, which the issue does not include."
    INCOMPLETE = "The script is incomplete: {what}."
    CANNOT_RUN = "torch {current} cannot run the {noun}, and no release showed the bug: {ending}."
    FAILS_UNREPORTED = "It fails on {current}, but not in a way that the report describes: {ending}."
    NEEDS_TOOL = "The script runs on {current}, but the report relies on a type checker or a sanitizer."
    NEVER_SHOWN = (
        "The {noun} passes on {current}, but no release that was tried showed the bug, so this is no sign of a fix."
    )
    NO_OLDER_RELEASE = "The {noun} passes on {current}; with a single release there is no baseline and no bisection."
    NEEDS_NEWER_RELEASE = "The {noun} passes on {current}, but the report is about {wanted}, which is newer."
    RELEASE_MISSING = "It was reported around torch {wanted}, which is not among the releases."
    NEVER_FAILS = "The script fails on no release. Give it an assertion that fails while the bug is there."
    OUTPUTS_DIFFER = "Its output differs between {release} and {current}, and nothing tells which is right."
    NOTHING_TELLS = (
        "The script runs on {current}, but nothing in it or in the report tells the bug from correct behaviour."
    )
    REQUEST_UNDECIDED = "It is {what}, and its script shows neither that it is still open nor that it was met."
    LOGGED = "The last run was made with TORCH_LOGS, and its log is kept."

    # Tests of PyTorch's own suite.
    TEST_NOT_RUN = "It names a test, which this sweep did not run."
    MORE_TESTS = "It names {count} more tests, and this finding is about the first."
    NEEDS_CHECKOUT = "It names a test, which needs a PyTorch checkout that has it and that matches a release in use."
    NOT_DERIVED = "No script could be derived on {release}: {why}."
    SAMPLES_LEFT_OUT = "The script leaves out {count} of the operator's sample inputs."
    MARKED_IN_TORCH = "torch {release} itself skips this test or expects it to fail."
    UNMARKED = "It was run without the markers that point to this issue."
    SNAPSHOT = "On {current} the test's output differs from its recorded snapshot, which was left as it is."
    POLLUTED = "On {current} the test passes alone, and fails after {after}."
    PASSES_IN_COMPANY = "It fails alone, and passes after {after}."
    NO_POLLUTER = "No few tests change its result every time, so it may be flaky instead."
    NOT_IN_SHARD = "It was not run with its shard, in which run_test.py did not list {file} here."
    CI_DEVICE = "CI ran it on {device}, and it was run here on the CPU."
    CI_PLATFORM = "It failed with {platform} in CI, and was run here on plain Linux."
    CI_CUDA = "The CI job had CUDA {theirs}, and this build has {ours}."
    CI_GPU = "The CI job's GPU was {theirs}, and this run had {ours}."
    CI_PYTHON = "The CI job had Python {theirs}, and this run {ours}."
    MARKER_STAYS = "The {marker} marker at {where} stays: {why}."

    # Minimizing.
    NOT_MINIMIZED = "The script was not minimized. {why}"
    MINIMIZING_FAILED = "Minimizing failed, and the next sweep will try again: {cause}"
    KEPT_RATE = "The bug showed in {shown_in} of {runs} runs, and a candidate needed {needed}."
    ONLY_COSMETIC = "Only cosmetic changes were possible, so the script is as it was."
    SMALLEST_UNCONFIRMED = "The smallest script did not show the bug cold or with other seeds: {instead}."
    CAREFUL_EDITS = "Nothing is known to pass this script, so only edits that keep its meaning were made."
    UNCONTROLLED = "Nothing is known to pass this script, so check that the minimized one still makes a valid call."

    # Our own faults.
    FAULT = "torchscrub failed on this issue, and the next sweep will try again: {cause}"
    FAULT_FRAMES = "It was raised in {frames}."

    # The machine, and the time that an issue has.
    MACHINE_FAULT = "torch {current} cannot run the {noun} on this machine: {fault}."
    OUT_OF_TIME = "Its runs used up the {seconds} seconds of verdict.issue_seconds before the search had ended."

    # Below the release.
    TOO_FLAKY = "The bug shows only in some runs, so it was not bisected below the release."
    BISECTING_FAILED = "The bisection failed: {cause}"
    NO_INDEX = "No nightly was tried, since {setting} is not set."
    INDEX_UNUSABLE = "{why}"
    ONE_BRANCH = "{before} and {after} come from one branch, so no nightly lies between them."
    NIGHTLIES_EXPIRED = "The index has no nightly from {first} to {last}. They have expired."
    BEFORE_NIGHTLIES = "The change is already in the nightly of {day}, and the older ones have expired or cannot tell."
    AFTER_NIGHTLIES = "The change is not yet in the nightly of {day}, the last that can tell. It may be a cherry-pick."
    NIGHTLY_MISSING = "The index has no nightly of {days}."
    NIGHTLY_BROKEN = "The nightly of {day} was skipped: it shows neither the bug nor a pass."
    NIGHTLY_NOT_INSTALLED = "The nightly of {day} was skipped: {why}"
    NIGHTLY_BRANCH_MISSING = "The clone cannot place the nightlies on main. Fetch the branch `nightly` into it."
    TAG_MISSING = "The clone lacks the tag {tag}. Run this in it: git fetch --tags"
    NO_COMMON_HISTORY = "In the clone, {before} and {after} have no commit in common."
    NATIVE_CHANGE = "The Python files of both ends behave alike on one build, so the change is in native code."
    NOT_IN_RANGE = "Both ends behave alike on one build, and no commit between them touches native code."
    OVERLAY_UNFIT = "The Python files of the two ends do not both work on any one build at hand."
    COMMIT_SKIPPED = "Commit {commit} was skipped: it shows neither the bug nor a pass."
    BUILD_FAILED = "history.build_command failed for commit {commit}: {why}"
    TAKEN_BACK = "Commit {commit} made the same change earlier, and {by} took it back."
    NOT_CONFIRMED = "The search ended at commit {commit}, but new runs of it and of its parent did not bear that out."
    COMMITS_LEFT = "Commits that could be the cause: {count}."

    def __call__(self, **values: object) -> Note:
        return Note(self.name.lower(), tuple((name, str(value)) for name, value in values.items()))

    def is_of(self, note: Note) -> bool:
        return note.code == self.name.lower()

    def is_in(self, notes: Iterable[Note]) -> bool:
        return any(map(self.is_of, notes))


def worded(note: Note) -> Note:
    """A note that was stored keeps the sentence that it was given then."""
    return note if note.text else replace(note, text=Code[note.code.upper()].value.format(**dict(note.values)))


def concluded(finding: Finding, verdict: Verdict, reason: Note) -> Finding:
    return replace(finding, verdict=verdict, reason=worded(reason))


def noted(finding: Finding, *notes: Note) -> Finding:
    return replace(finding, notes=tuple(dict.fromkeys((*finding.notes, *map(worded, notes)))))
