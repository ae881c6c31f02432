"""What a report has in common with an observation, and which of its values are the wrong ones."""

from dataclasses import replace

import pytest

from pipeline.scripts.candidates import Candidate
from pipeline.symptoms import failures, matching, outcomes
from pipeline.symptoms.claims import Claims
from pipeline.symptoms.matching import Likeness, likeness
from pipeline.symptoms.obstacles import Lack, Obstacle, obstacle_in
from pipeline.symptoms.pasted import Pasted, read_beside_prints, read_pasted
from pipeline.symptoms.words import Words
from store.findings import Outcome
from store.observations import Frame, Raised
from store.repros import Repro
from store.runs import Mode, Run, RunKey
from store.symptoms import Symptom, SymptomKind

MESSAGE = "stride 3 of the pooling window exceeds the padded input"


@pytest.mark.parametrize(
    ("report", "quotes"),
    [
        ("it dies, saying that stride 7 of the pooling window exceeds the padded input. why?", True),
        ("# the pooling window stride exceeds the padded input", True),
        ("the stride is odd. " + "other words here. " * 9 + "a pooling window exceeds a padded input", False),
        ("pooling fails", False),
    ],
)
def test_a_message_is_quoted_wherever_its_words_stand_together(report, quotes):
    assert Words(report).quotes(MESSAGE) == quotes


def test_common_words_alone_quote_nothing():
    assert not Words("expected tensor argument type, got none").quotes("Expected tensor argument type, got None")


@pytest.mark.parametrize(
    ("report", "printed", "code", "quotes"),
    [
        ("i get [1.50, 2.0, 3] there", "tensor([1.5000, 2.0000, 3.0000])", "", True),
        ("i get 0.4172", "loss 0.4172", "", True),
        ("the frame_count is 0", "0", "print(counter.frame_count)", True),
        ("see step 0", "0", "print(counter.frame_count)", False),
        ("i get [1, 3, 2]", "tensor([1, 2, 3])", "", False),
    ],
)
def test_values_are_quoted_in_any_notation_and_a_short_one_only_beside_its_name(report, printed, code, quotes):
    assert Words(report).quotes_values(printed, code) == quotes


@pytest.mark.parametrize(
    ("script", "prose", "pasted"),
    [
        ("print(x)  # prints [0], expected [1]", "", Pasted("[0]", "[1]")),
        ("print(x)", "Actual: `tensor([0])`\nExpected output: tensor([1])", Pasted("tensor([0])", "tensor([1])")),
        ("print(x)", "Eager gives [1] but the compiled one gives [0].", Pasted("[0]", "[1]")),
        ("print(x)", "It gives 3 warnings.", Pasted()),
        ("print(x)", "It returns 1.5 on Mondays.", Pasted()),
        ("print(x)", "**Observed:** `norm = 0.0312`\nExpected: 1.0000", Pasted("norm = 0.0312", "1.0000")),
    ],
)
def test_phrases_tell_which_value_is_wrong(script, prose, pasted):
    assert read_pasted(Candidate(Repro.of(script), (), True), Claims(as_written=prose)) == pasted


@pytest.mark.parametrize(
    ("script", "pasted"),
    [
        ("print(a)  # 3\nprint(b)\n# tensor([1.])", "3\ntensor([1.])"),
        ("print(a)  # 3, but it has four items", "3"),
        ("print(a)  # 3", ""),
        ("a = f()  # 3 rows\nprint(a)  # the sum", ""),
    ],
)
def test_a_lone_value_beside_a_print_may_be_right_unless_its_comment_objects(script, pasted):
    assert read_beside_prints(script) == pasted


@pytest.mark.parametrize(
    ("report", "quotes"),
    [
        ("case 2 runtimeerror stride 3 of the pooling window exce", True),
        ("| pool | `stride 3 of the pooling window exceeds...` |", True),
        ("stride 3 of the pooling window is not supported", False),
        ("case 2 runtimeerror stride 3 of the pool", False),
    ],
)
def test_a_message_that_was_cut_short_is_quoted(report, quotes):
    assert Words(report).quotes(MESSAGE) == quotes


def test_a_package_that_does_not_import_is_never_the_bug():
    frames = (Frame("repro.py", 2, "<module>", "import torchvision.ops"), Frame("torchvision/ops.py", 1, "<module>"))
    broken = Raised("RuntimeError", "operator torchvision::nms does not exist", frames)
    assert obstacle_in((broken,)) == Obstacle(Lack.PACKAGE, "torchvision")


@pytest.mark.parametrize(("text_match", "outcome"), [(0.6, Outcome.BUG), (0.9, Outcome.OTHER_FAILURE)])
def test_the_share_of_words_that_must_match_is_the_callers(text_match, outcome):
    error = Raised("RuntimeError", "stride of the pooling kernel exceeds the padded input")
    run = Run(RunKey("", "", Mode.WARM, 0, 0), "2.8.0", "", 1, errors=(error,))
    symptom = Symptom(SymptomKind.EXCEPTION, "", errors=(Raised("RuntimeError", MESSAGE),))
    assert outcomes.outcome(run, symptom, text_match) == outcome


KNOWN = Raised("RuntimeError", MESSAGE, (Frame("torch/nn/functional.py", 9, "max_pool2d"),))
ELSEWHERE = (Frame("torch/nn/modules/conv.py", 4, "forward"),)
SIMILAR = "stride of the pooling kernel exceeds the padded input"


@pytest.mark.parametrize(
    ("chain", "expected"),
    [
        ([replace(KNOWN, message=MESSAGE.replace("3", "7"))], Likeness.SAME),
        (
            [Raised("BackendCompilerFailed", f"backend='inductor' raised:\nRuntimeError: {MESSAGE} of conv")],
            Likeness.QUOTED,
        ),
        ([replace(KNOWN, message=SIMILAR)], Likeness.QUOTED),
        ([Raised("RuntimeError", SIMILAR, ELSEWHERE)], Likeness.RELATED),
        ([replace(KNOWN, message="no kernel for this dtype")], Likeness.RELATED),
        ([Raised("KeyError", "window", ELSEWHERE)], Likeness.DIFFERENT),
    ],
)
def test_errors_are_alike_by_their_words_class_and_place(chain, expected):
    assert likeness(KNOWN, chain, 0.75) == expected


@pytest.mark.parametrize(
    ("message", "headline"),
    [
        (
            "Bad method call\n  Explanation: Cannot trace `next`.\n  Hint: Avoid it.",
            "Bad method call: Cannot trace `next`",
        ),
        ("/build/work/aten/Register.cpp:25: sizes must be concrete", "Register.cpp:25: sizes must be concrete"),
    ],
)
def test_the_headline_has_dynamos_explanation_and_no_folder_of_the_build(message, headline):
    assert matching.headline([Raised("Unsupported", message)]) == f"Unsupported: {headline}"


def test_the_headline_is_the_error_inside_the_wrapper():
    wrapper = Raised("TorchRuntimeError", "RuntimeError when making fake tensor call")
    assert matching.headline([wrapper, KNOWN]) == f"RuntimeError: {MESSAGE}"


@pytest.mark.parametrize(("argument", "is_same"), [("k", True), ("rows", False)])
def test_a_one_letter_name_tells_two_uses_of_a_template_apart(argument, is_same):
    template = "Wanted a list of sizes as argument '{}' and was handed a float"
    raised = [Raised("RuntimeError", template.format(argument))]
    assert (likeness(Raised("", template.format("k")), raised, 0.75) >= Likeness.QUOTED) == is_same


@pytest.mark.parametrize(
    ("file", "is_own"),
    [("_comparison.py", True), ("_internal/common_utils.py", True), ("_internal/two_tensor.py", False)],
)
def test_only_torchs_checking_helpers_fail_on_the_scripts_behalf(file, is_own):
    error = Raised("AssertionError", "", (Frame(f"torch/testing/{file}", 1, "check"),))
    assert failures.is_own_assertion((error,)) == is_own
