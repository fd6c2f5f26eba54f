"""Which notebooks run, and the statements, lines and claims that they give."""

import json
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from notebook_support import (
    code,
    display,
    error,
    line_of,
    markdown,
    notebook,
    picture,
    result,
    stream,
)

from docval.core.config import Settings
from docval.sources import formats
from docval.sources.notebook.ipynb import Stored
from docval.sources.notebook.magics import as_python
from docval.sources.source import Unreadable, split_lines

R = {"kernelspec": {"name": "ir", "display_name": "R", "language": "R"}}


@pytest.fixture
def read(tmp_path):
    def read(name, text, named=False, **settings):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return formats.read(file, Settings(tmp_path, **{"scope": "all"} | settings), [file] * named)

    return read


def test_statements_have_their_lines_in_the_file_and_their_cell(read):
    text = notebook(markdown("# Title"), code("x = 1\n\ny = [\n  x]"), code("y", result("[1]")))
    [example] = read("a.ipynb", text)
    assert [(s.line, s.cell.number) for s in example.statements] == [
        (line_of(text, "x = 1"), 2),
        (line_of(text, "y = ["), 2),
        (line_of(text, '"y"'), 3),
    ]


def test_each_stored_output_is_a_claim(read):
    outputs = [stream("a"), picture(), stream("b\n"), stream("!", "stderr"), display("2")]
    [example] = read("a.ipynb", notebook(code("f()", *outputs, result("3"))))
    claims = [(s.claim.form, s.claim.text) for s in example.statements]
    assert claims == [("display", "2"), ("result", "3"), ("stream", "ab")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_line_ends_and_encodings_change_nothing(read, encoding):
    text = notebook(code("x = 'é'\nx", result("'é'")))
    assert read("a.ipynb", text.replace("\n", "\r\n").encode(encoding)) == read("a.ipynb", text)


def test_an_old_format_is_read(read):
    output = {"output_type": "pyout", "prompt_number": 1, "metadata": {}, "text": ["2"]}
    cell = {"cell_type": "code", "language": "python", "input": ["1 + 1"], "outputs": [output]}
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    [example] = read("a.ipynb", json.dumps(old))
    assert [(s.source, s.claim.text) for s in example.statements] == [("1 + 1", "2")]


def test_fifty_megabytes_of_pictures(read):
    cells = [code(f"plot({number})", picture("A" * 5_000_000)) for number in range(10)]
    [example] = read("a.ipynb", notebook(*cells).encode())
    assert len(example.statements) == 10


BROKEN = {
    "not valid JSON": (notebook(code("1")).replace('"outputs"', "outputs"), 7),
    "merge conflict": (notebook(code("1")).replace('    "1"', '<<<<<<< HEAD\n"1"\n=======\n'), 9),
    "Git LFS": ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", 1),
    "not a valid notebook": (notebook({"cell_type": "code"}), 1),
    "no list of cells": ("[]", 1),
    "Expecting value": ("", 1),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_notebook_is_an_error_only_where_it_is_to_run(read, cause):
    text, line = BROKEN[cause]
    [finding] = read("a.ipynb", text)[0].findings
    assert (finding.code, finding.path, finding.line) == ("unreadable", "a.ipynb", line)
    assert cause in finding.message
    assert read("a.ipynb", text, scope="prompts")[0].is_only_counted


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["code", "stream", "stdout", "display_data", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("text/plain"), inner),
)


@given(st.sampled_from([*code(""), *stream(""), *display(""), "tags"]), JSON)
def test_any_value_anywhere_is_read_or_refused(key, value):
    cell = code("1", stream("1"), display("1"), error("ValueError", "x"), tags=["a"])
    for table in (cell["metadata"], *cell["outputs"], cell):
        if key in table:
            table[key] = value
    try:
        assert len(Stored(notebook(cell), "a.ipynb").code_cells) <= 1
    except Unreadable as refusal:
        assert "not a valid notebook" in str(refusal)


def test_by_default_a_notebook_is_counted_unless_it_is_named(read):
    text = notebook(code("1"), markdown("```python\nx\n```"), code("2"), code(""))
    [example] = read("a.ipynb", text, scope="prompts", code_blocks=True)
    assert example.is_only_counted
    assert ['scope = "all"' in block.reason for block in example.unrun] == [True, True, False]
    assert len(read("a.ipynb", text, named=True, scope="prompts")[0].statements) == 2


def test_another_kernel_is_counted_and_skipped(read):
    myst = "---\nkernelspec: {language: R}\n---\n```{code-cell}\nx <- 1\n```\n"
    for name, text in {"a.ipynb": notebook(code("x <- 1"), metadata=R), "a.md": myst}.items():
        [example] = read(name, text)
        assert example.skip == "its kernel is R, not Python"
        assert (len(example.unrun), example.statements) == (1, ())


def test_a_missing_library_is_named_only_where_it_is_needed(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython", None)
    cell = "```{{code-cell}}\n{}\n```\n"
    for name, text in {"a.ipynb": notebook(code("1")), "a.md": cell.format("!ls")}.items():
        assert "`pip install ipython`" in read(name, text)[0].findings[0].message
        assert not any(example.findings for example in read(name, text, scope="prompts"))
    assert read("a.md", cell.format("1 % 2"))[0].statements


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%%time\nx = 1", ["", "x = 1"]),
        ("#| label: a\n%%capture\nx = 1", ["#| label: a", "", "x = 1"]),
        ("%time x = f()\ny = %time g()", ["x = f()", "y = g()"]),
        ("!a \\\n b\nx", ["get_ipython().system('a   b')", "", "x"]),
        ("pip install a", ["get_ipython().run_line_magic('pip', 'install a')"]),
        ("x = (1\n% 2)", ["x = (1", "% 2)"]),
        ("x = = 1", ["x = = 1"]),
    ],
)
def test_magics_become_python_on_the_same_lines(cell, python):
    assert as_python(split_lines(cell, 5)) == split_lines("\n".join(python), 5)


def test_myst_cells_run_with_code_blocks(read):
    text = """
        ```{code-cell} ipython3
        ---
        tags:
          - skip-execution
        ---
        a
        ```
        ```{code-cell}
        :tags: [raises-exception]
        b
        ```
    """
    assert not any(example.statements for example in read("a.md", text, scope="prompts"))
    [example] = read("a.md", text, scope="prompts", code_blocks=True)
    first, second = example.statements
    assert (example.kind, first.line, first.skip) == ("notebook", 7, "marked skip-execution")
    assert second.cell.may_raise and not second.claim
    assert read("a.md", text)[0].statements[1].claim.form == "error"


def test_quarto_options_come_from_the_project_the_page_and_the_cell(read, tmp_path):
    (tmp_path / "_quarto.yml").write_text("execute:\n  eval: false\n")
    text = """\
        ---
        execute: {error: true}
        ---
        ```{python}
        a
        ```
        ```{python}
        #| eval: true
        #| error: false
        b
        ```
        ```{python, eval=TRUE}
        c
        ```
        ```{r}
        d
        ```
    """
    [example] = read("talks/a.qmd", text)
    assert [(s.source, s.skip, s.cell.may_raise) for s in example.statements] == [
        ("a", "marked eval: false", True),
        ("b", None, False),
        ("c", None, True),
    ]
    [example] = read("talks/a.qmd", text, scope="prompts")
    assert example.is_only_counted and len(example.unrun) == 3


PERCENT = """\
    # ---
    # jupyter:
    #   kernelspec: {language: python}
    # ---

    # %% [markdown]
    # # Title

    # %% A title tags=["skip-execution"]
    a

    # %%
    # %time b = 1
"""


def test_a_percent_script(read):
    [example] = read("a.py", PERCENT)
    assert [(s.source, s.line, s.cell.number, s.skip) for s in example.statements] == [
        ("a", 10, 2, "marked skip-execution"),
        ("b = 1", 13, 3, None),
    ]
    assert read("a.py", PERCENT, named=True, scope="prompts")[0].is_only_counted


@pytest.mark.parametrize(
    "text",
    ['"""Title."""\n# %%\na\n', "import os\n# %%\na\n", '# %%\ndef f():\n    """>>> f()"""\n'],
)
def test_a_module_with_cell_marks_stays_a_module(tmp_path, text):
    (tmp_path / "a.py").write_text(text)
    assert formats.format_of(tmp_path / "a.py", Settings(tmp_path, scope="all")) is None
