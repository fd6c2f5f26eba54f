import pytest
from collect_support import faults
from hypothesis import given
from hypothesis import strategies as st

from docval.core.config import PeerOptions
from docval.core.dialects import DIALECTS, FLAGS
from docval.core.model import UsageError
from docval.sources.code import directives
from docval.sources.code.blocks import Directive
from docval.sources.source import Line


def skips(example):
    return [statement.skip for statement in example.statements]


def test_a_directive_on_its_own_line_holds_until_reversed(read):
    example = read.page("""
        >>> a
        >>> # docval: +SKIP("slow, and (very) big")
        >>> b

        Prose.

        >>> c
        >>> d  # docval: -SKIP
        >>> # docval: -SKIP
        >>> e  # doctest: +SKIP
        >>> f
    """)
    reason = "slow, and (very) big"
    assert skips(example) == [None, reason, reason, None, "marked SKIP", None]


@pytest.mark.parametrize(
    "comment",
    [
        "#doctest:+SKIP",
        "# XDOC: skip",
        "# doc: + SKIP",
        "# xdoctest: +SKIP()",
        "# xdoctest: +SKIP(needs a GPU)",
        '# xdoctest: +SKIP(reason="no GPU")',
        '# xdoctest: +SKIP("the quote is never closed)',
        "# a remark # doctest: +ELLIPSIS +SKIP",
        "# doctest: +ELLIPSIS, +SKIP  # noqa: E501",
        "# doctest: +SKIP as it is slow",
    ],
)
def test_every_spelling_in_use_is_understood(read, comment):
    example = read.page(f">>> a  {comment}")
    assert example.statements[0].skip
    assert not example.findings


@pytest.mark.parametrize(
    "code",
    ["'# doctest: +SKIP'", "a  # doc: see above", "a  # docs: +1", "a  # or `# docval: +SKIP`"],
)
def test_strings_and_prose_hold_no_directives(read, code):
    example = read.page(f">>> {code}")
    assert (skips(example), faults(example)) == ([None], [])


def test_directives_with_arguments(read):
    first, second = read.page("""
        >>> # docval: +REQUIRES(cuda, memory:12GiB, torch>=2.4,<3), +TIMEOUT(120)
        >>> # docval: +IGNORE(gradient, host-sync) +NOTE(undefined-name)
        >>> a  # doctest: +REMOTE_DATA +NO_SYNC -ELLIPSIS
        >>> b  # docval: -REQUIRES(cuda) -TIMEOUT -IGNORE(gradient)
    """).statements
    assert first.requires == ("cuda", "memory:12GiB", "torch>=2.4,<3", "remote-data")
    assert (first.timeout, first.flags) == (120, {"NO_SYNC"})
    assert dict(first.levels) == {"gradient": "off", "host-sync": "off", "undefined-name": "note"}
    assert (second.requires, second.timeout) == (("memory:12GiB", "torch>=2.4,<3"), None)
    assert dict(second.levels) == {"host-sync": "off", "undefined-name": "note"}


@pytest.mark.parametrize(
    ("comment", "advice"),
    [
        ("docval: +SKPI", "Did you mean 'SKIP'?"),
        ("doctest: +NORMALISE_WHITESPACE", "Did you mean 'NORMALIZE_WHITESPACE'?"),
        ("docval: +NOSYNC", "Did you mean 'NO_SYNC'?"),
        ("docval: +IGNORE(gradeint)", "Did you mean 'gradient'?"),
        ("docval: +REQUIRES(cdua)", "Did you mean 'cuda'?"),
        ("docval: +REQUIRES", "needs a condition"),
        ("docval: +REQUIRES(cuda", "closing parenthesis"),
        ("docval: +TIMEOUT(soon)", "positive number"),
        ("docval: +TIMEOUT(nan)", "positive number"),
        ("docval: ?", "is no directive"),
        ("xdoctest +SKIP", "Did you mean `# xdoctest: +SKIP`?"),
        ("docvla: +SKIP", "Did you mean `# docval: +SKIP`?"),
    ],
)
def test_a_mistyped_directive_is_an_error_with_advice(read, comment, advice):
    example = read.page(f">>> a\n>>> f(1,\n...   2)  # {comment}\n")
    assert faults(example) == [("directive", "error", 3)]
    assert advice in example.findings[0].message
    assert skips(example) == [None, None]


def test_each_dialect_keeps_its_own_grammar(read):
    example = read.page(">>> a  # xdoctest: +SKIP\n>>> # doctest: +SKIP\n>>> b", dialect="doctest")
    assert skips(example) == [None, None]
    assert faults(example) == [("directive", "note", 1), ("directive", "error", 2)]
    example = read.page(">>> a  # xdoctest: +SKPI", dialect="xdoctest")
    assert faults(example) == [("directive", "note", 1)]


def test_the_flags_setting_changes_the_defaults(read):
    example = read.page(">>> a", flags=("NUMBER", "-ELLIPSIS"))
    assert example.statements[0].flags == {"NUMBER"}
    with pytest.raises(UsageError, match="Did you mean 'ELLIPSIS'"):
        directives.defaults(read.settings(flags=("ELIPSIS",)))


@pytest.mark.parametrize(
    ("text", "in_docval", "in_xdoctest"),
    [
        (">>> # DISABLE_DOCTEST\n>>> a\n", True, True),
        (">>> # Disable gradients first\n>>> a\n", False, True),
        ("Ignore:\n    >>> a\n", True, True),
        ("Ignore::\n\n    >>> a\n", False, False),
        ("Run this script:\n\n>>> a\n", False, True),
    ],
)
def test_xdoctest_markers_do_not_catch_prose_by_default(read, text, in_docval, in_xdoctest):
    assert bool(skips(read.docstring(text))[0]) == in_docval
    assert bool(skips(read.docstring(text, dialect="xdoctest"))[0]) == in_xdoctest


GATED = {
    "page.rst": ">>> a\n\n.. {0}\n\n   >>> b\n\nProse.\n\n>>> c\n",
    "flat.rst": ">>> a\n\n.. {0}\n\n>>> b\n\nProse.\n\n>>> c\n",
    "page.txt": ">>> a\n\n# {0}\n\n>>> b\n\nProse.\n\n>>> c\n",
    "page.tex": ">>> a\n\n% {0}\n\n>>> b\n\nProse.\n\n>>> c\n",
    "html.md": "```\n>>> a\n```\n<!-- {0} -->\n```\n>>> b\n```\n```\n>>> c\n```\n",
    "comment.md": "```\n>>> a\n```\n% {0}\n```\n>>> b\n```\n```\n>>> c\n```\n",
    "fence.md": "```\n>>> a\n```\n```{{{1}}} {2}\n>>> b\n```\n```\n>>> c\n```\n",
}


@pytest.mark.parametrize("name", GATED)
@pytest.mark.parametrize(
    ("directive", "argument", "effect"),
    [
        ("doctest-skip", "", "marked doctest-skip"),
        ("doctest-skip", "win32", ("not:win32",)),
        ("doctest-skip-all", "", "marked doctest-skip-all"),
        ("doctest-requires", "a, b >= 1 c", ("package:a", "package:b>=1", "package:c")),
        ("doctest-requires-all", "a>1,<3", ("package:a>1,<3",)),
        ("doctest-remote-data", "", ("remote-data",)),
        ("doctest-remote-data-all", "", ("remote-data",)),
    ],
)
def test_doctestplus_directives_work_in_every_markup(read, name, directive, argument, effect):
    text = GATED[name].format(f"{directive}:: {argument}", directive, argument)
    effects = [s.skip or s.requires for s in read.page(text, name).statements]
    assert effects == [(), effect, effect if directive.endswith("-all") else ()]


def test_skip_all_may_be_a_plain_comment(read):
    assert skips(read.page(">>> a\n\n.. doctest-skip-all\n\n>>> b\n"))[1]


def test_magic_variables_and_required_packages(read):
    read.write(
        "sub/magic.py",
        '''
        """>>> 1"""
        __doctest_skip__ = [".", "A.*"]
        __doctest_requires__ = {("f", "g"): ["scipy"]}
        def f():
            """>>> 2"""
        class A:
            """>>> 3"""
            def m(self):
                """>>> 4"""
        ''',
    )
    found = read.modules(peer=PeerOptions(subpackage_requires=(("sub/*", ("numpy",)),)))
    assert {name: (bool(skips(e)[0]), e.statements[0].requires) for name, e in found.items()} == {
        "magic": (True, ("package:numpy",)),
        "magic.f": (False, ("package:numpy", "package:scipy")),
        "magic.A": (False, ("package:numpy",)),
        "magic.A.m": (True, ("package:numpy",)),
    }


@given(
    st.lists(st.tuples(st.sampled_from(sorted(FLAGS)), st.booleans()), min_size=1),
    st.sampled_from([" ", ",", " , "]),
)
def test_any_list_of_flags_is_read_back(flags, separator):
    text = separator.join(f"{'+' if on else '-'}{flag}" for flag, on in flags)
    assert directives.read_options(text, 1) == [Directive(flag, on) for flag, on in flags]


PARTS = ["+", "-", "(", ")", '"', ",", " ", "#", ":", "1", "é", *sorted(directives.NAMES)[::3]]


@given(st.lists(st.sampled_from([*PARTS, "REQUIRES", "TIMEOUT", "IGNORE"])).map("".join))
def test_no_directive_comment_is_passed_over_in_silence(text):
    found = list(directives.read_comment(Line(f"# docval: {text}", 1), False, DIALECTS["docval"]))
    assert found or text.strip()[:1] in ("", "#")
    directives.State().after(item for item in found if isinstance(item, Directive))
