import ast
import importlib

import pytest
from collect_support import Reader, faults, shown, sources
from hypothesis import given
from hypothesis import strategies as st

from docval.core.config import PeerOptions
from docval.sources.docstrings import examples_of
from docval.sources.docstrings.literals import literals_of

PACKAGE = {
    "kit/__init__.py": '''
        """>>> 'package'"""
        from fractions import Fraction
        from kit._core import Child, Tool, run, run as start
        from kit import filled
    ''',
    "kit/_core.py": '''
        import functools

        def run():
            """>>> 'run'"""

        def twin_a():
            """>>> 'twin'"""

        def twin_b():
            """>>> 'twin'"""

        class _Base:
            def inherited(self):
                """>>> 'inherited'"""

        class Tool(_Base):
            size = 3
            """>>> 'attribute'"""

            @property
            def width(self):
                """>>> 'property'"""

            @staticmethod
            @functools.cache
            def make():
                """>>> 'static'"""

            class Part:
                async def fit(self):
                    """>>> 'nested'"""

        class Child(Tool):
            def inherited(self): ...

        @(lambda function: lambda: function())
        def hidden():
            """>>> 'dropped'"""

        if False:
            def absent():
                """>>> 'never defined'"""
    ''',
    "kit/_texts.py": '''
        TEMPLATE = """Summary of {name}.

        {extra}

        >>> {name}()
        {{'a': 1}}
        >>> 'end'
        """
    ''',
    "kit/filled.py": """
        from kit._texts import TEMPLATE

        def first(): ...
        def second(): ...
        def built(): ...

        first.__doc__ = TEMPLATE.format(name="first", extra="One\\nTwo\\nThree")
        second.__doc__ = TEMPLATE.format(name="second", extra="")
        built.__doc__ = "Summary.\\n\\n" + ">" * 3 + " 'built'"
    """,
    "kit/compat.py": "from kit._core import run as go\n__all__ = ['go']",
    "kit/__main__.py": '""">>> 1"""\nraise SystemExit("imported")',
}


@pytest.fixture
def kit(read):
    for name, text in PACKAGE.items():
        read.write(name, text)
    return read


def test_each_docstring_is_found_once_at_its_line(kit):
    found = kit.modules(walk="kit")
    assert len(found.pop("kit/_core.py#unread").unrun) == 1
    assert {name: (e.path, e.line) for name, e in found.items()} == {
        "kit": ("kit/__init__.py", 1),
        "kit.run": ("kit/_core.py", 4),
        "kit._core.twin_a": ("kit/_core.py", 7),
        "kit._core.twin_b": ("kit/_core.py", 10),
        "kit.Tool.inherited": ("kit/_core.py", 14),
        "kit.Tool.size": ("kit/_core.py", 18),
        "kit.Tool.width": ("kit/_core.py", 22),
        "kit.Tool.make": ("kit/_core.py", 27),
        "kit.Tool.Part.fit": ("kit/_core.py", 31),
        "kit._core.hidden": ("kit/_core.py", 38),
        "kit.filled.first": ("kit/_texts.py", 5),
        "kit.filled.second": ("kit/_texts.py", 5),
        "kit.filled.built": ("docstring of kit.filled.built", 3),
    }
    assert found["kit.run"].names == ("kit.run", "kit.compat.go", "kit.start")
    assert shown(found["kit.filled.first"]) == [(5, "first()", "{'a': 1}"), (7, "'end'", None)]
    assert found["kit.filled.first"].module.name == "kit.filled"
    assert not found["kit.filled.built"].located


def test_files_one_by_one_give_the_ids_of_the_whole(kit):
    whole = kit.modules("kit")
    parts = [name for file in PACKAGE for name in kit.modules(file)]
    # Taken alone, a file with no prompt is not imported.
    assert sorted(parts) == sorted(whole.keys() - {"kit.filled.built"})
    assert set(whole) == set(kit.modules(walk="kit"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kit", "kit"),
        ("kit.start", "kit.run"),
        ("kit._core.twin_b", "kit._core.twin_b"),
        ("kit.Tool.width", "kit.Tool.width"),
        ("kit.Tool.size", "kit.Tool.size"),
        ("kit.Child.make", "kit.Tool.make"),
        ("kit.Child.inherited", "kit.Tool.inherited"),
        ("kit.filled.second", "kit.filled.second"),
    ],
)
def test_autodoc_gets_the_same_example(kit, name, expected):
    whole = kit.modules("kit")[expected]
    obj = eval(name, {"kit": importlib.import_module("kit")})
    (example,) = examples_of(obj, name, kit.settings())
    assert (example.id, example.statements) == (whole.id, whole.statements)
    assert (example.module.name, example.module.file) == (whole.module.name, whole.module.file)


def test_a_public_module_lends_its_name_to_a_private_one(read):
    read.write("lend/__init__.py", "from lend import api")
    read.write("lend/api.py", "from lend._impl import f\n__all__ = ['f']")
    read.write("lend/_impl.py", 'def f():\n    """>>> 1"""')
    assert list(read.modules("lend/_impl.py")) == list(read.modules(walk="lend")) == ["lend.api.f"]


def test_escapes_do_not_shift_lines(read):
    read.write("escaped.py", 'def f():\n    """A\\n\\nB \\\n    C\n\n    >>> 1\n    1\n    """\n')
    claim = read.modules()["escaped.f"].statements[0].claim
    assert (claim.line, claim.text) == (6, "1")


def test_sections_literal_blocks_and_fences_are_all_read(read):
    example = read.docstring("""
        Example::

            >>> a

            .. code-block:: text

                >>> other_language

        Examples
        --------
        >>> b

        ```python
        >>> c
        1
        ```

        .. plot::
            :scale: 75

            >>> d
    """)
    assert shown(example) == [(4, "a", None), (12, "b", None), (15, "c", "1"), (22, "d", None)]


def test_the_google_style_gives_an_example_for_each_section(read):
    read.docstring(">>> prose\n\nExample:\n    >>> a\n\nExample:\n\n>>> b\n\nNote:\n    >>> c\n")
    found = read.modules(dialect="xdoctest", peer=PeerOptions(style="google"))
    assert {name: sources(e) for name, e in found.items()} == {"sample": ["a"], "sample:1": ["b"]}


def test_doctests_table_and_a_renamed_module(read):
    read.write("table.py", '__name__ = "other"\n__test__ = {"a": ">>> 1"}\ndef f(): ">>> 2"')
    assert {name: e.line for name, e in read.modules().items()} == {
        "table.__test__.a": 2,
        "table.f": 3,
    }


def test_lazy_objects_are_not_woken(read):
    read.write(
        "lazy.py",
        '''
        """>>> 1"""
        class Proxy:
            def __getattribute__(self, name): raise SystemExit(name)
        proxy = Proxy()
        ''',
    )
    assert list(read.modules()) == ["lazy"]


def test_modules_of_one_name_get_different_ids(read):
    read.write("a/same.py", '""">>> 1"""')
    read.write("b/same.py", '""">>> 2"""')
    found = {name: sources(example) for name, example in read.modules().items()}
    assert found == {"same@a/same.py": ["1"], "same@b/same.py": ["2"]}


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("int('x')", "ValueError"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import not_installed", "not_installed"),
    ],
)
def test_a_failed_import_is_an_entry_at_its_line(read, code, cause):
    read.write("broken.py", f'""">>> 1"""\n\n{code}\n')
    read.write("sound.py", '""">>> 1"""')
    read.write("no_examples.py", "# >>> in a comment\nraise SystemExit")
    found = read.modules()
    assert len(found.pop("broken.py#unread").unrun) == 1
    assert (list(found), faults(found["broken"])) == (["broken", "sound"], [("import", "error", 3)])
    assert cause in found["broken"].findings[0].message
    assert "docval" not in found["broken"].findings[0].detail.replace(str(read.root), "")


@pytest.mark.parametrize(
    "code",
    [
        "import not_installed.part",
        "try: import not_installed\nexcept ImportError: raise RuntimeError('no')",
        "raise ImportError('this needs not_installed')\nimport not_installed",
        "raise RuntimeError('run pip install -U not_installed')",
    ],
)
def test_a_walked_module_that_lacks_a_package_is_skipped(read, code):
    read.write("extra/__init__.py", "")
    read.write("extra/optional.py", f'""">>> 1"""\n{code}\n')
    read.write("extra/broken.py", '""">>> 1"""\nimport extra.typo\n')
    found = read.modules(walk="extra")
    assert found["extra.optional"].skip == "needs the package not_installed"
    assert faults(found["extra.broken"]) == [("import", "error", 2)]


def test_docstrings_that_torch_sets_from_c(read):
    found = read.modules(walk="torch.fft")
    example = found["torch.fft.hfft2"]
    lines = (read.root / example.path).read_text().split("\n")
    assert example.path.endswith("torch/fft/__init__.py")
    assert all(s.source.split("\n")[0] in lines[s.line - 1] for s in example.statements)
    assert all(name.startswith("torch.fft.") for name in found)
    torch = importlib.import_module("torch")
    for name in ("torch.moveaxis", "torch.Tensor.col_indices", "torch.Stream"):
        (example,) = examples_of(eval(name, {"torch": torch}), name, read.settings())
        assert (example.id, example.path.endswith("_docs.py")) == (name, True)


PIECES = [
    "\n",
    "\\n",
    "\\\n",
    "\\\\",
    "\\t",
    "\\x41",
    "\\N{BULLET}",
    "\\d",
    "é",
    " ",
    "#",
    "'",
    "x",
]


@pytest.mark.filterwarnings("ignore:.*invalid.* escape")
@given(
    st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["", "r"]), st.integers(0, 3)
)
def test_literals_are_decoded_as_python_decodes_them(tmp_path_factory, body, prefix, above):
    source = "# it's\n" * above + f'x = {prefix}"""{body}\n\n>>> a\n"""\n'
    file = Reader(tmp_path_factory.mktemp("literal")).write("a.py", source.encode())
    (literal,) = literals_of(str(file))
    assert "\n".join(line.text for line in literal.lines) == ast.parse(source).body[0].value.value
    assert literal.numbers[-1] == source.count("\n") - 1


def test_an_example_needs_no_prompt(read):
    read.write(
        "plain.py",
        '''
        def f():
            """Summary.

            .. testcode::

                print(1)

            .. testoutput::

                1
            """
        ''',
    )
    assert shown(read.modules()["plain.f"]) == [(6, "print(1)", "1")]


def test_a_lazy_export_is_a_public_name(read):
    read.write("sleepy/_impl.py", 'def f():\n    """>>> 1"""')
    read.write(
        "sleepy/__init__.py",
        """
        __all__ = ["f", "heavy"]
        def __getattr__(name):
            if name == "heavy": raise SystemExit
            if name != "f": raise AttributeError(name)
            from sleepy._impl import f
            return f
        """,
    )
    assert list(read.modules()) == ["sleepy.f"]


def test_the_xdoctest_dialect_skips_what_xdoctest_cannot_see(kit):
    skipped = {name for name, e in kit.modules("kit", dialect="xdoctest").items() if e.skip}
    assert skipped == {"kit.filled.first", "kit.filled.second", "kit.filled.built"}


def test_a_lone_module_may_take_its_text_from_another(read):
    read.write("texts.py", 'TEXT = """Summary.\n\n>>> 1\n"""')
    read.write("user.py", '""">>> 0"""\nimport texts\ndef f(): ...\nf.__doc__ = texts.TEXT')
    example = read.modules()["user.f"]
    assert (example.path, example.line, example.module.name) == ("texts.py", 3, "user")


def test_a_class_that_hides_its_module_still_sees_its_globals(read):
    read.write("veil/__init__.py", "from veil._a import A\nA.__module__ = 'veil'")
    read.write("veil/_a.py", 'class A:\n    """>>> 1"""\n    def m(self): ...')
    assert read.modules()["veil.A"].module.name == "veil._a"


def test_a_docstring_may_be_written_in_parts(read):
    read.write("parts.py", 'def f():\n    (\n    """A\n"""\n    r"""\n    >>> 1\n    """\n    )\n')
    example = read.modules(dialect="xdoctest")["parts.f"]
    assert (example.line, example.skip) == (6, None)
