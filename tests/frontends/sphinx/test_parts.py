"""The parts that need no build."""

import pytest
from docutils import nodes
from hypothesis import given
from hypothesis import strategies as st

from docval.core.model import Claim, Example, Graph, Statement
from docval.frontends.sphinx.blocks import Matcher
from docval.frontends.sphinx.decorate import without_directives
from docval.frontends.sphinx.gallery import recording
from docval.frontends.sphinx.ledger import Ledger
from docval.report import html_graph


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (">>> f()  # docval: +SKIP\n1", ">>> f()\n1"),
        (">>> # docval: +SKIP\n>>> f()", ">>> f()"),
        (">>> f()  # why  # docval: +SKIP", ">>> f()  # why"),
        (">>> s\n# docval: an output", ">>> s\n# docval: an output"),
        ("f()  # docval: +NO_SYNC  # Out: 3", "f()  # Out: 3"),
        ("# docval: +RUN\n\nf()\n    # docval: +SKIP\ng()", "f()\ng()"),
        ("f('# docval: +SKIP')", "f('# docval: +SKIP')"),
        ('f("it\'s")  # docval: +SKIP', 'f("it\'s")'),
    ],
)
def test_only_directive_comments_are_hidden(text, shown):
    assert without_directives(text, text.startswith(">>>")) == shown


@given(st.text("ab #'\"\\:docval", max_size=20))
def test_no_string_loses_text(text):
    code = f"f({text + '# docval: +SKIP'!r})"
    assert without_directives(f"{code}  # docval: +SKIP", prompted=False) == code


def block(pairs):
    text = "\n".join(f">>> {code}\n{output}" for code, output in pairs)
    return nodes.doctest_block(text, text)


PAIRS = st.tuples(st.sampled_from(["x", "y", "f(x)"]), st.sampled_from(["1", "2"]))


@given(st.lists(st.lists(PAIRS, min_size=1, max_size=3), min_size=1, max_size=5))
def test_blocks_with_repeated_code_each_get_their_own_statements(blocks):
    statements = [
        Statement(code, "page.rst", line, Claim(output, line, line))
        for line, (code, output) in enumerate((pair for pairs in blocks for pair in pairs), 1)
    ]
    matcher = Matcher([Example("page", "page", "page.rst", 1, tuple(statements))], [])
    matches = [matcher.match(block(pairs)) for pairs in blocks]
    assert [len(match.references) for match in matches] == [len(pairs) for pairs in blocks]
    shown = [index for match in matches for _, index in match.references]
    assert shown == list(range(len(statements)))
    assert matcher.match(block(blocks[0])).references == ()


@given(st.binary(max_size=30), st.integers(0, 400))
def test_a_recording_survives_storage_and_a_cut_one_is_refused(image, cut):
    stored = recording.Recording(
        "key", ("a\udc80",), 1, scraper_error=(1, "e"), images={"a": image}
    )
    data = recording.dumps(stored)
    assert recording.loads(data) == stored
    assert recording.loads(data[: min(cut, len(data) - 30)]) is None


def test_a_page_that_an_interrupted_build_may_have_written_is_written_again(tmp_path):
    def ledger():
        return Ledger(tmp_path, tmp_path / "html")

    first = ledger()
    assert first.outdated({"page": "passed"}) == ["page"]
    first.note_written("page")
    first.save()
    assert ledger().outdated({"page": "passed"}) == []
    assert Ledger(tmp_path, tmp_path / "other").outdated({"page": "passed"}) == ["page"]
    assert ledger().outdated({"page": "failed"}) == ["page"]
    assert ledger().outdated({"page": "passed"}) == ["page"]


def test_without_graphviz_the_page_says_what_to_install(monkeypatch):
    monkeypatch.setattr(html_graph, "can_draw", lambda: False)
    shown = html_graph.render(Graph(0, "a<b", dot="digraph {}"), "anchor")
    assert "<svg" not in shown and "a&lt;b" in shown
    assert "graph</code> extra" in shown and "dot</code> program" in shown


def test_labels_in_a_graph_stay_text():
    dot = 'digraph { a [label="<script>x</script>", URL="javascript:x"]; b [label="<b>"]; a -> b }'
    shown = html_graph.render(Graph(0, "y", dot=dot), "anchor")
    assert "&lt;b&gt;" in shown
    assert "<script" not in shown and "javascript" not in shown
