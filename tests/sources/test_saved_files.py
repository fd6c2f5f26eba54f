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


PLAIN = """import numpy as np
x = np.ones((2, 3))  # (2, 3)
for row in x:
        y = row[None]  # shape: (1, 4)
print(x[0])
# [1. 1. 1.]
x.sum().item()  # => 7
len(x)
#> 2
len(x)  # Out: 3
x.reshape(4)  # raises ValueError
x.reshape(6)  # raises ValueError
"""
#: Each has the code from line 4 on, and the lines of its wrong claims.
NARRATIVE = {
    "page.md": (f"%\n\n```python\n{PLAIN}```\n", [7, 10, 13, 15]),
    "page.rst": (f"..\n.. code-block:: python\n\n{indented(PLAIN)}", [7, 10, 13, 15]),
    "plot.py": (f'#\n"""Title"""\n\n{PLAIN}', [7, 10, 13, 15]),
    "block.md": ("%\n```python\nprint(1, 2)\n```\nIt prints:\n```\n1 2\n```\n", []),
}
TYPINGS = {
    "clean": str.encode,
    "tabs around the hash": lambda text: re.sub(r"  # ", "\t#\t", text).encode(),
    "no-break comments": lambda text: re.sub(r"#.*", _unbroken, text).encode(),
    "no-break gaps": lambda text: re.sub(r"(?<=\S)  (?=#)| = ", _unbroken, text).encode(),
    "no-break indentation": lambda text: re.sub(r"(?m)^ +", _unbroken, text).encode(),
    "no-break text": lambda text: re.sub(r"It prints|1 2", _unbroken, text).encode(),
}


def _unbroken(match):
    return match[0].replace(" ", "\xa0")


@pytest.mark.process
def test_nor_does_it_change_the_verdict_on_a_comment(project):
    project.configure('scope = "all"')
    expected = {}
    for number, (way, save) in enumerate((SAVES | TYPINGS).items()):
        for name, (text, wrong) in NARRATIVE.items():
            # Python itself refuses these in a script.
            if name != "plot.py" or way not in ("no-break gaps", "no-break indentation"):
                file = project.root / name.replace(".", f"_{number}_{way.replace(' ', '_')}.")
                file.write_bytes(save(text))
                expected[file.name] = (wrong, 8 if wrong else 1)
    run = project.check(".")
    found = {
        name: (sorted(f["line"] for f in result["findings"]), result["claims"]["by_value"])
        for name, result in run.examples.items()
    }
    assert found == expected


def test_a_no_break_space_in_a_string_stays(read):
    page = read.page("```python\nx\xa0=\xa0'a\xa0b'\n```".encode(), "page.md", scope="all")
    assert page.statements[0].source == "x = 'a\xa0b'"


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
