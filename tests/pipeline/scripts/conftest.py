import textwrap

import pytest

from pipeline.sandbox.jobs import Job
from pipeline.scripts.candidates import Message, find_scripts
from pipeline.text import markdown
from store.issues import Author


@pytest.fixture(scope="session")
def read():
    """The candidates of a report. A part that ends in a colon is prose, and any other is a block."""

    def read_report(*parts, comments=()):
        def post(parts):
            texts = [part if part.endswith(":") else f"```\n{textwrap.dedent(part).strip()}\n```" for part in parts]
            return markdown.split("\n".join(texts))

        messages = [Message(post(parts), Author("reporter", ""), True, "the report")]
        messages += [Message(post([comment]), Author("other", ""), False, "a comment") for comment in comments]
        return list(find_scripts(messages, 6).candidates)

    return read_report


@pytest.fixture
def run(sandbox, current):
    return lambda repro: sandbox.run(Job(repro.script, current))
