"""Files as people save them give the statements of the clean file."""

import re

import pytest
from collect_support import faults, shown

SESSION = ">>> for c in 'é':\n...     print(c, \\\n...           1)\né 1\n>>> 2\n2\n"


def indented(text):
    return re.sub(r"(?m)^(?=.)", " " * 8, text)


#: The first line of each is spare, for a coding line.
FILES = {
    "módulo a.py": f'#\ndef f():\n        r"""Summary.\n\n{indented(SESSION)}        """\n',
    "plot_a.py": '#\n"""Title"""\nprint("é", \\\n  1)\n# Out:\n# é 1\n# %%\n2  # Out: 2\n',
    "página a.rst": f"..\n\n.. doctest::\n        :options: +NUMBER\n\n{indented(SESSION)}",
    "página a.md": f"%\n\n```{{doctest}}\n:options: +NUMBER\n\n{SESSION}```\n",
}
SAVES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "coding line": lambda text: text.replace("\n", " -*- coding: latin-1 -*-\n", 1).encode(
        "latin-1"
    ),
    "tabs": lambda text: re.sub(r"(?m)^ {8}", "\t", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


def collected(read, name, data):
    if name.startswith("plot_"):
        return read.script(data)
    if name.endswith(".py"):
        read.write(name, data)
        (example,) = read.modules(name).values()
        return example
    return read.page(data, name)


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("name", FILES)
def test_the_way_a_file_is_saved_changes_nothing(read, name, save):
    clean = collected(read, name, FILES[name].encode())
    assert [claim for _, _, claim in shown(clean)] == ["é 1", "2"]
    assert collected(read, name, SAVES[save](FILES[name])) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
def test_a_page_may_be_wide(read, encoding):
    assert shown(read.page(">>> 'é'".encode(encoding))) == [(1, "'é'", None)]


def test_a_form_feed_ends_no_line(read):
    assert read.page("a\fb\u2028c\n\n>>> 1".encode()).line == 3


def test_a_heading_is_no_coding_line(read):
    text = "# Character encoding: latin-1\n```\n>>> 'é'\n```".encode()
    assert shown(read.page(text, "page.md")) == [(3, "'é'", None)]


@pytest.mark.parametrize(
    ("data", "line", "cause"), [(b"a\n\n>>> '\xe9'", 3, "0xe9"), (b"a\n\0", 2, "NUL")]
)
def test_undecodable_text_is_a_finding_at_its_line(read, data, line, cause):
    for example in (read.page(data), read.script(data)):
        assert faults(example) == [("unreadable", "error", line)]
        assert cause in example.findings[0].message
