import pytest
from collect_support import Reader, faults, shown, sources
from hypothesis import given
from hypothesis import strategies as st

from docval.core.config import PeerOptions
from docval.core.dialects import DIALECTS

REST = """
    Title
    `````

    >>> bare

    Literal::

        # A remark
        >>> literal

    .. code-block:: pycon
       :caption: A caption
          of two lines

       >>> code_block

    .. note::

       - >>> nested

    .. code-block:: text

       >>> other_language

    ..
       >>> comment

    Markup::

        .. doctest::

           >>> shown_markup

    .. code-block:: python

       def f():
           '''
           >>> shown_docstring
           '''

    Other
    `````
"""


def test_rest_gives_what_its_reader_sees(read):
    example = read.page(REST)
    assert [(s.line, s.source) for s in example.statements] == [
        (4, "bare"),
        (9, "literal"),
        (15, "code_block"),
        (19, "nested"),
    ]
    assert len({statement.block for statement in example.statements}) == 4
    assert faults(example) == [("not-run", "note", 26)]


def test_peer_dialects_read_what_the_peer_reads(read):
    assert sources(read.page(REST, dialect="sphinx")) == ["bare", "nested"]
    assert {"other_language", "comment", "shown_markup"} < set(
        sources(read.page(REST, dialect="doctest"))
    )


def test_myst_gives_what_its_reader_sees(read):
    example = read.page(
        """
        ---
        title: ">>> front_matter"
        ---
        ```python title="x.py"
        >>> fence
        ```

        ::::{tab-set}
        :::{tab-item} One
        :sync: one
        ```{code-block} pycon
        ---
        linenos: true
        ---
        >>> nested
        1
        ```
        :::
        ::::

        1. Item

           ~~~
           >>> in_list
           ~~~

        > ```pycon
        > >>> in_quotation
        > ```

        ```{eval-rst}
        .. doctest::

           >>> rest
        ```

            >>> indented

        ````markdown
        ```pycon
        >>> shown_markup
        ```
        ````

        <!--
        >>> comment
        -->
        % >>> comment

        !!! note

            ```pycon
            >>> mkdocs
            ```

        <pre>
        &gt;&gt;&gt; html
        </pre>
        """,
        "page.md",
    )
    assert shown(example) == [
        (5, "fence", None),
        (15, "nested", "1"),
        (24, "in_list", None),
        (28, "in_quotation", None),
        (34, "rest", None),
        (37, "indented", None),
        (53, "mkdocs", None),
        (57, "html", None),
    ]


@pytest.mark.parametrize("above", ["\n\n", "Text.\n\n", "Text,\nmore:\n"])
def test_a_bare_prompt_in_markdown_is_named(read, above):
    text = f"{above}>>> 1 + 1\n2\n".encode()
    example = read.page(text, "page.md")
    assert (faults(example), shown(example)) == ([("prompt", "error", 3)], [(3, "1 + 1", "2")])
    assert "quotation" in example.findings[0].message
    assert faults(read.page(text, "page.md", dialect="doctest")) == [("prompt", "note", 3)]


def test_a_true_quotation_is_left_alone(read):
    assert read.pages(">>> As I said before.\n", "page.md") == []


def test_groups_are_examples_with_setup_first_and_cleanup_last(read):
    default, named = read.pages("""
        .. testcleanup:: *

           clean

        .. testsetup:: *

           shared

        >>> bare

        .. doctest:: named, default

           >>> both

        .. testsetup:: named

           own = (1,
                  2)
           more
    """)
    assert (default.id, sources(default)) == ("page.rst", ["shared", "bare", "both", "clean"])
    assert named.id == "page.rst#named"
    assert [(s.line, s.role, s.mode) for s in named.statements] == [
        (17, "setup", "exec"),
        (19, "setup", "exec"),
        (7, "setup", "exec"),
        (13, "code", "single"),
        (3, "cleanup", "exec"),
    ]


def test_bare_blocks_follow_their_setting(read):
    assert read.page(">>> a", peer=PeerOptions(bare_group="g")).id == "page.rst#g"
    assert read.pages(">>> a", peer=PeerOptions(bare_group="")) == []


def test_setup_with_prompts_runs_where_it_stands(read):
    assert sources(read.page(">>> a\n\n.. testsetup::\n\n   >>> b\n")) == ["a", "b"]


def test_testoutput_is_one_claim_for_the_whole_block(read):
    (statement,) = read.page(
        """
        ```{testcode}
        :skipif: "a is None"
        :pyversion: ">= 3.8, < 4"
        print(1)
        print(2)
        ```
        ```{testoutput}
        :hide:
        :options: +NUMBER, -ELLIPSIS

        1

        2
        ```
        """,
        "page.md",
    ).statements
    claim = statement.claim
    assert (statement.line, statement.source, statement.mode) == (4, "print(1)\nprint(2)", "exec")
    assert (claim.text, claim.line, claim.end_line, claim.form) == ("1\n\n2", 11, 13, "testoutput")
    assert (statement.flags, statement.skipif) == ({"NUMBER"}, "a is None")
    assert statement.requires == ("python>=3.8,<4",)


@pytest.mark.parametrize(("old", "expected"), [(True, ["old"]), (False, ["new"])])
def test_skipif_chooses_among_outputs(read, old, expected):
    example = read.page("""
        .. testcode::

           f()

        .. testoutput::
           :skipif: not old

           old

        .. testoutput::
           :skipif: old

           new
    """)
    assert [
        s.claim.text for s in example.statements if not eval(s.skipif, {"old": old})
    ] == expected


@pytest.mark.parametrize(
    ("markup", "line", "advice"),
    [
        (".. doctests::\n\n   >>> b", 3, "Did you mean 'doctest'?"),
        (".. testcode:\n\n   b", 3, "Did you mean `.. testcode::`?"),
        (".. doctest::\n   :skip-if: x\n\n   >>> b", 4, "Did you mean 'skipif'?"),
        (".. doctest::\n   :options: +ELIPSIS\n\n   >>> b", 4, "Did you mean 'ELLIPSIS'?"),
        (".. doctest::\n   :pyversion: 3.9\n\n   >>> b", 4, "version specifier"),
        (".. testoutput::\n\n   1", 5, "no `testcode` above"),
        (".. doctest-requires::\n\n   >>> b", 3, "names no package"),
        (".. autograd-graph::", 3, "name of a tensor"),
    ],
)
def test_wrong_markup_is_an_error_and_the_rest_is_read(read, markup, line, advice):
    example = read.page(f">>> a\n\n{markup}\n")
    assert faults(example) == [("directive", "error", line)]
    assert advice in example.findings[0].message
    assert sources(example)[0] == "a"


def test_plain_blocks_run_only_when_asked(read):
    text = """
        ```python
        # docval: +RUN
        a = 1
        a  # Out: 1
        ```
        ```python
        b
        ```
        ```python
        c  # docval: -RUN
        ```
        ```
        unlabelled
        ```
    """
    assert shown(read.page(text, "page.md")) == [(3, "a = 1", None), (4, "a  # Out: 1", "1")]
    assert sources(read.page(text, "page.md", code_blocks=True))[2:] == ["b"]
    mistyped = read.page("```python\n# docval: +RNU\na\n```", "page.md")
    assert faults(mistyped) == [("directive", "error", 2)]


def test_a_graph_belongs_to_the_statement_above(read):
    example = read.page(">>> a\n>>> b\n\n.. autograd-graph:: b.sum()\n\n>>> c\n")
    assert [statement.graphs for statement in example.statements] == [(), ("b.sum()",), ()]
    example = read.page("```\n>>> a\n```\n```{autograd-graph} a\n```\n", "page.md")
    assert example.statements[0].graphs == ("a",)


@pytest.mark.parametrize(
    ("directive", "lines"),
    [
        (".. include:: ../part.inc", [1, 5, 9]),
        (".. include:: /part.inc\n   :start-line: 2\n   :end-line: 6", [5]),
        (".. include:: ../part.inc\n   :start-after: begin\n   :end-before: end", [5]),
        (".. literalinclude:: ../part.inc\n   :language: pycon\n   :lines: 1,6-", [1, 9]),
        (".. literalinclude:: ../part.inc\n   :language: pycon\n   :start-at: >>> b", [5, 9]),
        (".. literalinclude:: ../part.inc\n   :language: text", []),
        (".. include:: ../part.inc\n   :literal:", []),
        (".. include:: <isonum.txt>", []),
    ],
)
def test_included_statements_keep_their_true_place(read, directive, lines):
    read.write("part.inc", ">>> a\n\n.. begin\n\n>>> b\n\n.. end\n\n>>> c\n")
    example = read.page(f">>> own\n\n{directive}\n", "docs/page.rst")
    assert example.id == "docs/page.rst"
    assert [(s.path, s.line) for s in example.statements[1:]] == [("part.inc", n) for n in lines]


def test_myst_includes_and_python_objects(read):
    read.write("README.md", "# Title\n\n```pycon\n>>> a\n```\n")
    read.write("code.py", "x\n\n@wrap\ndef f():\n    '''\n    >>> f()\n    '''\ny\n")
    text = "```{include} README.md\n```\n```{literalinclude} code.py\n:pyobject: f\n```\n"
    example = read.page(text, "page.md", code_blocks=True)
    assert [(s.path, s.line) for s in example.statements] == [("README.md", 4), ("code.py", 3)]


@pytest.mark.parametrize(
    ("directive", "cause"),
    [
        ("missing.rst", "No such file"),
        ("page.rst", "includes itself"),
        ("part.rst\n   :start-after: absent", "does not hold"),
        ("part.rst\n   :start-line: one", "one"),
    ],
)
def test_a_failed_include_is_named(read, directive, cause):
    read.write("part.rst", "Text.\n")
    example = read.page(f">>> a\n\n.. include:: {directive}\n")
    assert (faults(example), sources(example)) == ([("unreadable", "error", 3)], ["a"])
    assert cause in example.findings[0].message


def test_endless_nesting_is_a_finding(read):
    text = "".join(f"{' ' * depth}.. note::\n" for depth in range(600)) + " " * 600 + ">>> a"
    assert faults(read.page(text)) == [("unreadable", "error", 1)]


def test_markdown_too_deep_for_its_parser_is_a_finding(read):
    text = "".join(f"{'  ' * depth}- a\n" for depth in range(60)) + "\n```pycon\n>>> a\n```"
    assert faults(read.page(text, "page.md")) == [("unreadable", "error", 1)]


def in_rest(kind, lines):
    return [f".. {kind}::", "", *(f"   {line}" for line in lines), ""]


def in_myst(kind, lines):
    fence = "`" * (3 + max(line.count("`") for line in lines))
    if kind == "tip":
        return ["- item", "", *(f"  {line}" for line in lines), ""]
    return [f"{fence}{{{kind}}}", "", *lines, fence, ""]


@given(st.lists(st.lists(st.sampled_from(["note", "tip"]), max_size=3), min_size=1, max_size=4))
def test_lines_are_true_at_any_depth(tmp_path, nestings):
    for name, wrap in (("page.rst", in_rest), ("page.md", in_myst)):
        page = []
        for number, nesting in enumerate(nestings):
            lines = wrap("doctest", [f">>> s{number}", "output"])
            for kind in nesting:
                lines = wrap(kind, ["Prose.", "", *lines])
            page += lines
        assert shown(Reader(tmp_path).page("\n".join(page).encode(), name)) == [
            (line, text.split()[1], "output") for line, text in enumerate(page, 1) if ">>>" in text
        ]


PARTS = [
    *(
        "\n",
        "\n",
        "\n\n",
        "  ",
        "\t",
        "\f",
        "\r",
        "\x85",
        ">>> ",
        "... ",
        "::",
        "```",
        ":::",
        "- ",
        "%",
    ),
    *(".. ", "doctest", "testcode", "testoutput", "{testsetup}", "{note}", "{include}", "<!--"),
    *("include:: ", ":options: ", "---", "python", "# Out:", "# docval: +RUN", "(", '"""', "a"),
    *("doctest-skip", "autograd-graph", "{eval-rst}", ":lines: ", "literalinclude:: page.md"),
]


@given(st.lists(st.sampled_from(PARTS), max_size=40).map("".join), st.sampled_from(list(DIALECTS)))
def test_any_text_can_be_read(tmp_path, text, dialect):
    count = text.count("\n") + text.count("\r") + 1
    for name in ("page.rst", "page.md"):
        for example in Reader(tmp_path).pages(
            text.encode(), name, dialect=dialect, code_blocks=True
        ):
            assert example.statements or example.findings
            assert all(1 <= place.line <= count for place in example.statements + example.findings)


def test_what_a_dialect_cannot_run_is_skipped_with_the_reason(read):
    assert "testcode" in read.page(".. testcode::\n\n   a\n", dialect="doctest").skip
    assert read.pages("..\n   >>> a\n") == []
