"""An issue's Markdown reads as on GitHub, and only harmless HTML gets through."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.markup import our_comment, prose
from store.issues import Issue

ISSUE = Issue("a/torch", 1, url="https://git.example.org/a/torch/issues/1")


def shown(markdown, issue=ISSUE):
    """The HTML, with a link cut down to its address."""
    inner = str(prose(markdown, issue)).removeprefix('<div class="prose">').removesuffix("</div>")
    return re.sub(r'<a href="([^"]*)"[^>]*>', r"<a \1>", inner).replace("\n", "")


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("See https://x.org/__init__.py.", "<p>See <a https://x.org/__init__.py>https://x.org/__init__.py</a>.</p>"),
        ("(#12)", "<p>(<a https://git.example.org/a/torch/issues/12>#12</a>)</p>"),
        ("b/vision#3", "<p><a https://git.example.org/b/vision/issues/3>b/vision#3</a></p>"),
        ("https://x.org/a#3", "<p><a https://x.org/a#3>https://x.org/a#3</a></p>"),
        ("[see #3](https://x.org)", "<p><a https://x.org>see #3</a></p>"),
        ("setup.py, me@x.org, C#7, #1f and `#3`", "<p>setup.py, me@x.org, C#7, #1f and <code>#3</code></p>"),
        (
            "<IMG width=9 alt='a > b'\nsrc=\"https://x.org/a?b&amp;c\" onerror=f() />",
            "<p><a https://x.org/a?b&amp;c>[image, not loaded: a &gt; b]</a></p>",
        ),
        ("<img src=javascript:f()>", "<p>&lt;img src=javascript:f()&gt;</p>"),
        ("a <!-- hint --> b<br/>c", "<p>a  b<br>c</p>"),
        ("a\n<!-- fill in\n\n```\nthis\n```\n-->\nb", "<p>a</p><p>b</p>"),
        ("<!-- never closed\n\nb", "<p>&lt;!-- never closed</p><p>b</p>"),
        ("```\n<!-- #3 --><details>\n```", "<pre><code>&lt;!-- #3 --&gt;&lt;details&gt;</code></pre>"),
        (
            "<details open ontoggle=f()>\n    <summary>\n    The *log*\n    </summary>\n\n- a\n</details>\n\nb",
            '<details open=""> <summary> The <em>log</em> </summary><ul><li>a</li></ul></details><p>b</p>',
        ),
        ("<details>\n```\na\n```\n</details>", "<details><pre><code>a</code></pre></details>"),
        ("- [ ] a\n- [x] b\n- [c] d", "<ul><li>☐ a</li><li>☑ b</li><li>[c] d</li></ul>"),
        (
            '<table background=a>\n  <tr>\n    <td colspan=2 style="a:b">\n      *a*\n    </td>\n</table>\n\nb',
            '<table> <tbody><tr> <td colspan="2"> <em>a</em> </td> </tr></tbody></table><p>b</p>',
        ),
        (
            "<pre lang=py>\n__a__ &lt; <b>b</b>\n\n  in <module></pre>",
            "<pre><code>__a__ &lt; b  in &lt;module&gt;</code></pre>",
        ),
        (
            "<a href='https://x.org' ping=y>#3</a> <a href=javascript:f>",
            "<p><a https://x.org>#3</a> &lt;a href=javascript:f&gt;</p>",
        ),
        ("</div></div><b onclick=f()>a", "<b>a</b>"),
        ("in <module> <script>f()</script>", "<p>in &lt;module&gt; &lt;script&gt;f()&lt;/script&gt;</p>"),
    ],
)
def test_a_report_reads_as_on_github(markdown, expected):
    assert shown(markdown) == expected


def test_preformatted_text_keeps_its_lines_also_in_a_table():
    assert "<pre><code>a\n\n  b</code></pre>" in prose("<table><tr><td><pre>\na\n\n  b</pre></td></tr></table>")


def test_a_reference_leads_to_github_or_else_to_our_own_page():
    assert shown("#3", Issue("a/torch", 1)) == "<p><a https://github.com/a/torch/issues/3>#3</a></p>"
    assert shown("#3", Issue("", 1)) == "<p><a ./issue?number=3>#3</a></p>"


def test_our_comment_is_unfolded_and_hides_its_marker():
    comment = str(our_comment("<details><summary>The script</summary>\n\nx\n\n</details>\n<!-- torchscrub -->"))
    assert '<details open=""><summary>The script</summary>' in comment and "torchscrub" not in comment


TABLE = ("table", "tbody", "tr", "td")
PIECES = ["<", ">", '"', "'", " ", "\n", "\n\n", "> ", "- ", "`", "[", "](", ")", "!", "<!--", "-->", "<details", "#3"]
PIECES += ["<table>", "<td ", "<pre>", "</pre>", "<a href=", "</a>", "</div>", " style=a"]
PIECES += ["</details>", "<summary>", "<img src=", "https://x.org/", "javascript:f", " onload=f", "<script>", "&quot;"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_yields_only_our_own_tags_and_attributes(markdown):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(str(prose(markdown, ISSUE)))
    for tag, attributes in tags[1:]:
        assert tag in {
            "p",
            "br",
            "a",
            "code",
            "pre",
            "ul",
            "li",
            "hr",
            "h2",
            "blockquote",
            "details",
            "summary",
            *TABLE,
        }
        assert set(attributes) <= {"href", "title", "target", "rel"}
        assert attributes.get("href", "https://").startswith("https://")
