"""`docval fix` on real files. One project holds every case, so the command runs few times."""

import subprocess
import sys
import textwrap
from types import SimpleNamespace

import pytest
from support import Project


def text(source):
    return textwrap.dedent(source).removeprefix("\n")


def case(source, *changes, encoding="utf-8", newline="\n"):
    """A file's bytes before and after. Each change is a pair of the stale and the right text."""
    before = after = text(source)
    for stale, right in changes:
        assert after.count(stale) == 1, stale
        after = after.replace(stale, right)
    return tuple(each.replace("\n", newline).encode(encoding) for each in (before, after))


SUM = "Sum\n===\n\n>>> 'é' * 2\n'é'\n>>> print('a\\nb')\nc\n"
SUM_CHANGES = ("\n'é'\n", "\n'éé'\n"), ("\nc\n", "\na\nb\n")

MENDED = {
    "page.rst": case(
        """
        .. note::

           Example::

               >>> print("one\\n\\n  three")
               stale
               >>> half = 1 / 2
               0.25
               >>> 2 + 2
               4
               >>> print(end="")
               gone
               >>> list(range(30))
               [0, 1, 5, ..., 28, 29]
               >>> [object(), 1]
               [<object object at 0x7f1234567890>, 2]
        """,
        ("stale", "one\n       <BLANKLINE>\n         three"),
        ("       gone\n", ""),
        ("0.25", "0.5"),
        ("5, ...", "2, ..."),
        ("0x7f1234567890>, 2", "0x...>, 1"),
    ),
    "errors.rst": case(
        """
        >>> int("x")
        Traceback (most recent call last):
          File "<stdin>", line 1, in <module>
        ValueError: not a number
        >>> {}["k"]
        KeyError: 'j'
        >>> int("y")
        Traceback (most recent call last):
        ...
        ValueError: invalid ... base 16: 'y'
        """,
        ("not a number", "invalid literal for int() with base 10: 'x'"),
        ("'j'", "'k'"),
        ("16", "10"),
    ),
    "directives.rst": case(
        """
        .. testcode::

           print("a\\n\\nb")

        .. testoutput::
           :hide:

           stale

        After.
        """,
        ("stale", "a\n\n   b"),
    ),
    "myst.md": case(
        """
        - item

          ```pycon
          >>> 1 + 1
          3
          ```

        > ```pycon
        > >>> print("a\\nb")
        > stale
        > ```

        ```{testcode}
        print(6 * 7)
        ```

        ```{testoutput}
        41
        ```
        """,
        ("  3", "  2"),
        ("stale", "a\n> b"),
        ("41", "42"),
    ),
    "plot_comments.py": case(
        r'''
        """Title"""
        print(1 + 1)  # Out: 3
        print("a\n\nb")
        # Out:
        # stale

        print("c\nd")  # Out: old
        # The next step.
        print("# Out: 5")  # Out: 6  # noqa
        print(7)
        # Out:
        ''',
        ("Out: 3", "Out: 2"),
        ("# stale", "# a\n#\n# b"),
        ("  # Out: old", "\n# Out:\n# c\n# d\n"),
        ("Out: 6", "Out: # Out: 5"),
        ("7)\n# Out:", "7)\n# Out: 7"),
    ),
    "strings.py": case(
        r'''
        def escaped():
            """
            >>> chr(10) + chr(92)
            'stale'
            >>> print(chr(34) * 3 + "!")
            quotes
            >>> print(chr(34) + "a" + chr(34))
            last"""


        def raw():
            r"""
            >>> "\n"
            'old'
            >>> print('"a"')
            final"""


        def template():
            pass


        template.__doc__ = r"""
            {intro}

            >>> dict(a=1)
            {{'a': 2}}
            >>> set([1])
            set()
        """.format(intro="Hello.")
        ''',
        ("'stale'", r"'\\n\\\\'"),
        ("quotes", r"\"\"\"!"),
        ("last", r'"a\"'),
        ("'old'", r"'\n'"),
        ("final", '"a"\n    '),
        ("2}}", "1}}"),
        ("set()", "{{1}}"),
    ),
    "crlf.rst": case(SUM, *SUM_CHANGES, newline="\r\n"),
    "mark.rst": case(SUM, *SUM_CHANGES, encoding="utf-8-sig"),
    "no end é.rst": case(">>> 1 + 1\n3", ("3", "2")),
    "tabs.py": case(
        'def f():\n\t"""\n\t>>> print("a\\\\n b")  \n\tc\n\t"""\n\x0c\n', ("\tc", "\ta\n\t b")
    ),
    "latin.py": case(
        '# coding: latin-1\n"""é\n\n>>> print(chr(233), chr(960))\nstale\n"""\n',
        ("stale", r"é \u03c0"),
        encoding="latin-1",
    ),
}

LEFT_ALONE = {
    "random.rst": (">>> import random\n>>> [random.random()]\n[0.5, 0.5]\n", 2, "varies"),
    "crash.rst": (">>> 1 / 0\n3\n", 1, "ZeroDivisionError"),
    "other_type.rst": (">>> missing\nValueError: no\n", 1, "NameError"),
    "not_raised.rst": (">>> 1\nTraceback (most recent call last):\nKeyError: 1\n", 1, "[error]"),
    "after.rst": (">>> a = []\n>>> b = 1 / 0\n>>> len(a)\n1\n", 3, "an earlier statement fails"),
    "needs.rst": (
        ">>> a = []\n>>> list.append(a, 2)  # docval: +REQUIRES(env:NO_SUCH_NAME)\n>>> a\n[2]\n",
        3,
        "was skipped",
    ),
    "assigned.rst": (">>> a = [1, 2]\nSize([2])\n", 1, "other than its value"),
    "prompt.rst": (">>> print('>>> 1')\n2\n", 1, "read as a prompt"),
    "fence.md": ("```\n>>> print('a\\n```\\nb')\n2\n```\n", 2, "would not be read back"),
    "quotes.py": ('r"""\n>>> print(chr(34) * 3)\n2\n"""\n', 2, "a raw string cannot"),
    "filled.py": (
        'def f():\n    """\n    >>> 1\n    {x}\n    """\n\nf.__doc__ = f.__doc__.format(x=2)\n',
        3,
        "template",
    ),
    "filled_later.py": (
        'def f():\n    """\n    >>> dict(a=1)\n    2\n    """\n\nf.__doc__ = f.__doc__.format()\n',
        3,
        "put back",
    ),
    "groups.rst": (
        ".. testsetup:: a\n\n   x = 1\n\n.. testsetup:: b\n\n   x = 2\n\n"
        ".. doctest:: a, b\n\n   >>> x\n   1\n",
        11,
        "disagree",
    ),
    "read_only.rst": (">>> 1\n2\n", 1, "read-only"),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fix"))
    files = {name: before for name, (before, _) in MENDED.items()}
    files |= {name: source.encode() for name, (source, *_) in LEFT_ALONE.items()}
    for name, data in files.items():
        (project.root / name).write_bytes(data)
    (project.root / "read_only.rst").chmod(0o444)
    (project.root / "page.rst").chmod(0o750)

    def contents():
        return {name: (project.root / name).read_bytes() for name in files}

    return SimpleNamespace(
        root=project.root,
        before=files,
        diff=project.docval("fix", "--diff"),
        after_diff=contents(),
        first=project.docval("fix"),
        after=contents(),
        check=project.check(*MENDED),
        second=project.docval("fix"),
        after_second=contents(),
    )


@pytest.mark.parametrize("name", MENDED)
def test_only_the_stale_text_changes(runs, name):
    assert runs.after[name] == MENDED[name][1], runs.first.output


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_what_is_left_alone_is_explained(runs, name):
    _, line, reason = LEFT_ALONE[name]
    assert runs.after[name] == runs.before[name]
    lines = [t for t in runs.first.output.split("\n") if t.startswith(f"{name}:{line}: left alone")]
    assert len(lines) == 1 and reason in lines[0], runs.first.output


def test_check_passes_afterwards(runs):
    assert runs.check.status == 0, runs.check.output


def test_a_second_fix_changes_nothing(runs):
    assert runs.after_second == runs.after
    assert "Nothing to mend" in runs.second.output
    assert runs.first.status == runs.second.status == 1


def test_diff_writes_nothing(runs):
    assert runs.after_diff == runs.before
    assert "-ValueError: not a number" in runs.diff.output


def test_permissions_stay(runs):
    assert (runs.root / "page.rst").stat().st_mode & 0o777 == 0o750


def test_the_diff_is_a_patch_and_the_exit_status_follows_check(project):
    assert project.docval("fix").status == 5
    names = ["crlf.rst", "no end é.rst", "mark.rst"]
    for name in names:
        (project.root / name).write_bytes(MENDED[name][0])
    command = [sys.executable, "-m", "docval", "fix", "--diff"]
    done = subprocess.run(command, cwd=project.root, capture_output=True)
    assert done.returncode == 1
    subprocess.run(["git", "apply"], cwd=project.root, input=done.stdout, check=True)
    assert [(project.root / name).read_bytes() for name in names] == [MENDED[n][1] for n in names]
    project.write("more.rst", ">>> 1\n2\n")
    assert project.docval("fix").status == 0


def test_a_file_that_changes_during_the_run_is_refused(project):
    project.configure('cwd = "root"\nwritable = ["."]')
    page = project.write(
        "page.rst",
        """
        >>> with open("page.rst", "a") as file:
        ...     _ = file.write("\\nNew prose.\\n")
        >>> 1 + 1
        3
        """,
    )
    run = project.docval("fix")
    assert "page.rst:3: left alone: the file has changed since it was read" in run.output
    assert "\n3\n\nNew prose." in page.read_text()


def test_an_installed_package_changes_only_when_its_path_is_named(project):
    file = project.write("env/site-packages/dep.py", '"""\n>>> 1 + 1\n3\n"""\n')
    run = project.docval("fix", "-m", "dep", env={"PYTHONPATH": str(file.parent)})
    assert "left alone: it is installed" in run.output
    assert "\n3\n" in file.read_text()
    assert project.docval("fix", file).status == 0
    assert "\n2\n" in file.read_text()


def test_a_peers_dialect_gains_the_output_that_it_demands(project):
    module = project.write("quiet.py", '"""\n>>> for n in (1, 2):\n...     n\n...\n>>> 3"""\n')
    assert project.docval("fix", "--dialect", "doctest").status == 0
    assert module.read_text() == '"""\n>>> for n in (1, 2):\n...     n\n...\n1\n2\n>>> 3\n3"""\n'
    assert project.python("-m", "doctest", module).status == 0


def test_tensors_are_mended_but_not_draws_or_wrong_gradients(project):
    project.configure('setup = "import torch"')
    stale = project.write(
        "stale.rst",
        """
        >>> torch.randn(2)
        tensor([0.1234, 0.5678])
        >>> torch.ones(2, dtype=torch.int32)
        tensor([1, 1], dtype=torch.int16)
        """,
    )
    wrong = project.write(
        "wrong.rst",
        """
        >>> class Square(torch.autograd.Function):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         ctx.save_for_backward(x)
        ...         return x * x
        ...     @staticmethod
        ...     def backward(ctx, grad):
        ...         return 3 * grad * ctx.saved_tensors[0]
        >>> x = torch.tensor(2.0, requires_grad=True)
        >>> Square.apply(x).backward()
        >>> x.grad
        tensor(4.)

        >>> x = torch.tensor(3.0, requires_grad=True)
        >>> (x * x).backward()
        >>> x.grad
        tensor(7.)
        """,
    )
    before = stale.read_text(), wrong.read_text().replace("7.", "6.")
    run = project.docval("fix")
    assert (stale.read_text(), wrong.read_text()) == (before[0].replace("16", "32"), before[1])
    assert "wrong.rst:11: left alone: the example has a wrong gradient" in run.output
    assert run.status == 1
