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
_TEXT = """lower(concat_ws(' ', title, array_to_string(labels, ' '), reason, signature,
                           record ->> 'reported_error', record ->> 'observed_error'))"""
_HAS_WORDS = f"""list_bool_and([contains(text, lower(word)) OR word = number::VARCHAR
                                for word in $words]) FROM (SELECT {_TEXT} AS text)"""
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

    A bare number is a word too. Where there are no other words, each also names an issue.
    """
    references: list[re.Match[str]] = []
    words: list[str] = []
    only_numbers = True
    for term in text[:LONGEST_SEARCH].split():
        found = _references(term)
        references += found
        if not found:
            only_numbers = False
            words.append(term)
        words += [reference[0] for reference in found if reference[0].isdigit()]
    if not words and not references:
        return None
    is_named, has_words = f"{_PLACE} IS NOT NULL", f"(SELECT {_HAS_WORDS})"
    names_some = any(not reference[0].isdigit() for reference in references)
    parameters: dict[str, object] = {}
    if references:
        parameters["named"] = [f"{(found['repo'] or '').lower()}#{int(found['number'])}" for found in references]
        parameters["numbers"] = [int(found["number"]) for found in references]
    if only_numbers and names_some:
        return TextSearch(is_named, _PLACE, parameters)
    parameters["words"] = list(dict.fromkeys(words))
    if only_numbers:
        return TextSearch(f"({is_named} OR {has_words})", _PLACE, parameters)
    condition = f"({is_named} AND {has_words})" if names_some else has_words
    return TextSearch(condition, _PLACE if references else "", parameters)


def _references(term: str) -> list[re.Match[str]]:
    """The issues in a term such as ``#3,#4,``. None at all unless every part of it is one."""
    parts = [part for part in re.split("[,;]", term) if part]
    found = [_REFERENCE.fullmatch(part) for part in parts if len(part) <= _LONGEST_REFERENCE]
    references = [reference for reference in found if reference]
    return references if len(references) == len(parts) else []
