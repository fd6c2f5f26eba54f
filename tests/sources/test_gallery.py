import ast

import pytest
from collect_support import Reader, faults, sources
from hypothesis import given
from hypothesis import strategies as st
from sphinx_gallery.py_source_parser import split_code_and_text_blocks


def claims(example):
    return [statement.claim and statement.claim.text for statement in example.statements]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a  # Out: 1\n# A remark\nb", ["1", None]),
        ("a  # Out: [1,\n#  2]\n# A remark\nb", ["[1,\n 2]", None]),
        ("f(\n    1)  # Out: 1", ["1"]),
        ("a\n# Out: 1\n# A remark\nb", ["1", None]),
        ("a\n# Out: 1\n# 2\n\nb", ["1\n2", None]),
        ("a\n\n# Out:\n#   1\n#\n#     2\n#\n\n# A remark", ["1\n\n  2"]),
        ("a  # Out:\n# 1", ["1"]),
        ("a\n# Out:\n# 1\n# %%\n# Text", ["1"]),
        ("a\n# Out:", [""]),
        ("a  # a remark  # Out: 1  # docval: +NUMBER", ["1"]),
        ("try:\n    a\nexcept E:\n    b  # Out: 1", ["1"]),
        ("with a:\n    b\n    # Out:\n    # 1\nc", ["1", None]),
        ("with a:\n    b  # Out: 1\n    c  # Out: 2", ["1\n2"]),
        ("with a:\n    print(0)\n    print(1)  # Out: 1\n    print(2)", ["...\n1\n..."]),
        ("a = '# Out: 1'", [None]),
        ("a\n# %%\n# Out: this is text", [None]),
    ],
)
def test_out_comments_are_claims(read, code, expected):
    example = read.script(f'"""Title"""\n{code}\n')
    assert (claims(example), faults(example)) == (expected, [])


def test_a_claim_knows_its_lines_and_form(read):
    example = read.script('"""Title"""\na  # Out: 1\nb\n# Out:\n# 2\n# 3\n')
    assert [(s.claim.line, s.claim.end_line, s.claim.form) for s in example.statements] == [
        (2, 2, "trailing-comment"),
        (5, 6, "comment"),
    ]


def test_a_claim_that_cannot_be_checked_is_named(read):
    example = read.script('"""Title"""\n# Out: 0\ndef f():\n    print(1)  # Out: 1\n')
    assert faults(example) == [("directive", "error", 2), ("directive", "note", 4)]
    assert claims(example) == [None]


def test_only_a_claim_or_the_end_of_a_cell_echoes(read):
    example = read.script('"""Title"""\na\nb  # Out: 1\nc\n# %%\nd\ne\n')
    assert [s.mode for s in example.statements] == ["exec", "last", "last", "exec", "last"]


def test_text_cells_hold_graphs_and_directives(read):
    example = read.script('''
        # docval: +TIMEOUT(5)
        """Title"""
        a
        # %%
        # .. autograd-graph:: a
        #
        # >>> not_run
        #
        # Prose may mention # docval: +SKIP and ``# docval: +SKIP``.

        # docval: +REQUIRES(cuda)
        b
    ''')
    assert [(s.graphs, s.requires, s.timeout) for s in example.statements] == [
        (("a",), (), 5),
        ((), ("cuda",), 5),
    ]
    assert faults(example) == [("not-run", "note", 7)]


def test_a_syntax_error_stays_in_its_statement(read):
    assert sources(read.script('"""Title"""\na\nf((1)\nb\n')) == ["a", "f((1)", "b"]


def test_a_script_needs_no_docstring_and_an_empty_one_is_skipped(read):
    assert sources(read.script("a\n")) == ["a"]
    assert read.script('"""Title"""\n').skip


PARTS = [
    "a = 1",
    "x = [\n1,\n]",
    "s = '''\nb\n'''",
    "if a:\n    b\n\n# why\nelse:\n    c",
    "@wrap\ndef f():\n\tpass",
    "",
    "# A remark",
    "#",
    "# %%",
    "#%% Title",
    "#" * 30,
]


@given(st.lists(st.sampled_from(PARTS), max_size=12))
def test_statements_and_cells_are_those_of_python_and_sphinx_gallery(tmp_path, parts):
    text = "\n".join(['"""\nTitle\n"""', *parts, ""])
    example = Reader(tmp_path).script(text.encode())
    _, cells = split_code_and_text_blocks(tmp_path / "plot_a.py")
    assert [(s.block, ast.dump(ast.parse(s.source).body[0])) for s in example.statements] == [
        (number, ast.dump(node))
        for number, cell in enumerate(cells)
        if cell.type == "code"
        for node in ast.parse(cell.content).body
    ]
    for statement in example.statements:
        assert "\n".join(text.split("\n")[statement.line - 1 :]).startswith(statement.source)
