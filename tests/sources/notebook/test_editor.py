"""A new output changes only its own lines of the file."""

import json

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from notebook_support import code, display, error, notebook, picture, result, stream

from docval.core.config import Settings
from docval.sources.notebook import ipynb
from docval.sources.notebook.editor import NotebookEditor
from docval.sources.notebook.outputs import stream_text
from docval.sources.rewrite import splices
from docval.sources.rewrite.mend import Mend, Unmendable


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    file = tmp_path_factory.mktemp("editor") / "a.ipynb"

    def mended(text, *claims):
        """The text with new claims, in their order. None leaves one alone."""
        file.write_bytes(text.encode())
        [example] = ipynb.read(file, Settings(file.parent, scope="all"))
        pairs = zip((s for s in example.statements if s.claim), claims, strict=True)
        editor = NotebookEditor(text, "utf-8")
        new = splices.apply(text, (editor.splice(Mend(*pair)) for pair in pairs if pair[1]))
        nbformat.validate(json.loads(new))
        return new

    return mended


@pytest.mark.parametrize("layout", [{}, {"indent": 4}, {"indent": None}, {"joined": True}])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_is_as_if_it_had_been_saved_with_the_new_outputs(mended, layout, newline):
    def saved(shown, printed, message, comment):
        cells = [
            code("f()", stream(f"same\n{printed}\n"), display("kept"), result(shown)),
            code("g()", error("ValueError", message)),
            code(f'print("é")  # Out: {comment}\nprint(2)  # Out: {comment}'),
        ]
        return notebook(*cells, **layout).replace("\n", newline)

    traceback = "Traceback (most recent call last):\nValueError: new"
    claims = (None, '["é",\n 2]', "same\nx\ny", traceback, '"b"', '"b"')
    assert mended(saved("1", "old", "old", "a"), *claims) == saved(
        '["é",\n 2]', "x\ny", "new", '"b"'
    )


def test_bars_timings_colours_and_pictures_stay_in_place(mended):
    def saved(first, second):
        timed = stream(f"\x1b[1mtitle\x1b[0m\n{first}\nWall time: 3 s\n")
        return notebook(code("f()", timed, picture(), stream(second)))

    assert mended(saved("1", "2"), "title\n3\n4") == saved("3", "4")


def test_escapes_are_kept_where_the_file_has_them(mended):
    old, new = (json.dumps(json.loads(notebook(code("f()", result(t))))) for t in "éü")
    assert mended(old, "ü") == new


def test_a_table_is_not_left_with_stale_html(mended):
    with pytest.raises(Unmendable, match="text/html form would stay stale"):
        mended(notebook(code("f()", result("1", {"text/html": "<b>1</b>"}))), "2")


TEXTS = st.text('ab"\\é😀\n', min_size=1).filter(str.strip)


@given(st.lists(TEXTS, min_size=1, max_size=3), TEXTS.map(stream_text))
def test_any_stream_is_read_back_as_it_was_written(mended, chunks, new):
    if new != stream_text("".join(chunks)):
        [cell] = json.loads(mended(notebook(code("f()", *map(stream, chunks))), new))["cells"]
        assert [text for _, text, _ in ipynb.claimed(cell)] == [new]
