"""What someone typed into a search box, as a condition in SQL. The text itself only ever goes into parameters."""

import re
from dataclasses import dataclass

# Room for a long error message, or for some 300 numbers.
LONGEST_SEARCH = 2000

_REFERENCE = re.compile(
    r"""(?: (?:\S*/)? (?P<repo>[\w.-]+/[\w.-]+) (?:\#|/issues/) | \# )?
        (?P<number>\d{1,15})
        (?(repo) (?:[/?\#]\S*)? )""",
    re.ASCII | re.VERBOSE,
)
_LONGEST_REFERENCE = 300
# What stands around a word in a sentence or a quotation, and is no part of it.
_PUNCTUATION = ".,:;!?()[]<>\"'`\u2018\u2019\u201c\u201d\u2026"
# A traceback gives an error's class with its module, and a finding without.
_MODULE_OF_CLASS = re.compile(r"(?:\w+\.)+(?=_?[A-Z]\w*(?::|(?<=Error)$|(?<=Exception)$))")
# Fewer words than these may stand in any report by chance.
_WORDS_OF_A_LINE = 4
_TEXT = """lower(concat_ws(' ', title, array_to_string(labels, ' '), reason, signature,
                           record ->> 'reported_error', record ->> 'observed_error'))"""
_HAS_ALL = f"""(SELECT list_bool_and([contains(text, lower(word)) OR word = number::VARCHAR for word in {{}}])
                FROM (SELECT {_TEXT} AS text))"""
# An issue from a file that gave no URL has no repository, and answers to that of any reference.
_PLACE = """least(list_position($named, '#' || number), list_position($named, repo || '#' || number),
                  if(repo = '', list_position($numbers, number), NULL))"""


@dataclass(frozen=True)
class TextSearch:
    condition: str
    rank: str  # to order by first: the issues that were named, in the order in which they were
    parameters: dict[str, object]


def read_search(text: str) -> TextSearch | None:
    """An issue must have every word, and be one of those named by ``#9``, ``owner/name#9`` or a URL, if any is.

    Among words, a number may be a word too, as in ``argument #1``. A whole line is also looked for in the report.
    """
    terms = [_bare(term) for term in text[:LONGEST_SEARCH].split()]
    terms = list(filter(None, terms)) or text[:LONGEST_SEARCH].split()
    if not terms:
        return None
    references = [reference for term in terms for reference in _references(term)]
    numbers = [reference[0] for reference in references if reference[0].isdigit()]
    words = [term for term in terms if not _references(term)]
    names_some, is_named = len(references) > len(numbers), f"{_PLACE} IS NOT NULL"
    parameters: dict[str, object] = {}
    if references:
        parameters["named"] = [f"{(found['repo'] or '').lower()}#{int(found['number'])}" for found in references]
        parameters["numbers"] = [int(found["number"]) for found in references]
    ways = []  # an issue matches in any one of these
    if references and not words:
        ways.append(is_named)
    if words or not names_some:
        parameters["words"] = list(dict.fromkeys([*words, *numbers]))
        ways.append(f"{is_named} AND " * names_some + _HAS_ALL.format("$words"))
    if words and names_some:
        parameters["terms"] = list(dict.fromkeys(terms))
        ways.append(_HAS_ALL.format("$terms"))
    if len(words) >= _WORDS_OF_A_LINE:
        parameters["line"] = text[:LONGEST_SEARCH].strip().strip(_PUNCTUATION)
        ways.append("contains(body, $line)")
    return TextSearch(f"(({') OR ('.join(ways)}))", _PLACE if references else "", parameters)


def _bare(term: str) -> str:
    term = term.lstrip(_PUNCTUATION)
    module = _MODULE_OF_CLASS.match(term)
    return term[module.end() if module else 0 :].rstrip(_PUNCTUATION)


def _references(term: str) -> list[re.Match[str]]:
    """The issues in a term such as ``#3,#4,``. None at all unless every part of it is one."""
    parts = [part for part in re.split("[,;]", term) if part]
    found = [_REFERENCE.fullmatch(part) for part in parts if len(part) <= _LONGEST_REFERENCE]
    references = [reference for reference in found if reference]
    return references if len(references) == len(parts) else []
