"""A docstring's blocks run or are counted, whether or not it has a prompt."""

import pytest
from collect_support import sources

from docval.sources import discover
from docval.sources.docstrings import unread

BLOCKS = [
    ".. code-block:: python\n\n        f(1)",
    "Use::\n\n        f(1)",
    "```py\n    f(1)\n    ```",
]


def function(block, name="f"):
    return f'def {name}(x):\n    """Do it.\n\n    {block}\n    """\n'


def reasons(examples):
    return [block.reason for example in examples for block in example.unrun]


@pytest.mark.parametrize("block", BLOCKS)
def test_a_plain_block_alone_runs_with_the_wide_scope(read, block):
    read.write("lib.py", function(block))
    assert sources(read.modules(scope="all")["lib.f"]) == ["f(1)"]


@pytest.mark.parametrize("block", BLOCKS)
def test_otherwise_it_is_counted_and_its_module_is_not_imported(read, block):
    read.write("lib.py", function(block))
    found = discover.discover([read.root], read.settings())
    assert not found.modules
    (file,) = found.unimported
    counted = unread.counted(file, read.settings(), unread.NOT_IMPORTED)
    assert reasons(counted) == ['plain code, which runs with `scope = "all"`']


def test_it_is_counted_beside_a_docstring_with_prompts(read):
    read.write("lib.py", function(BLOCKS[0]) + function(">>> 1", "g"))
    assert len(reasons(read.modules().values())) == 1
    assert not reasons(read.modules(code_blocks=True).values())


def test_the_blocks_that_no_import_reaches_are_counted(read):
    read.write(
        "broken.py", "import not_installed\n" + function(BLOCKS[0]) + function(BLOCKS[1], "g")
    )
    read.write("nested.py", 'def f():\n    def g():\n        """\n        >>> 1\n        """\n')
    found = reasons(read.modules(scope="all").values())
    assert ["imported" in reason for reason in found] == [True, True, False]


def test_the_blocks_of_an_imported_object_are_not_the_module_s(read):
    read.write(
        "lib.py",
        "from typing import Literal, Union\nfrom scipy.special import gamma\n"
        + function(BLOCKS[0]),
    )
    assert list(read.modules(scope="all")) == ["lib.f"]


def test_an_arrow_in_a_comment_does_not_hide_the_docstring_s_place(read):
    read.write("lib.py", function(BLOCKS[0] + "  # >>> 1"))
    assert read.modules(scope="all")["lib.f"].path == "lib.py"


def test_a_stub_runs_with_the_names_of_its_module(read):
    read.write("lib.py", function(">>> 'both'", "g") + "def f(x): ...\n")
    read.write("lib.pyi", function(">>> f(1)") + function(">>> 'both'", "g"))
    read.write("unbuilt.pyi", function(">>> f(2)"))
    found = read.modules()
    assert list(found) == ["lib.g", "lib.f", "unbuilt.pyi#unread"]
    assert (found["lib.f"].path, found["lib.f"].line) == ("lib.pyi", 4)
    assert found["lib.f"].module.file == str(read.root / "lib.py")


@pytest.mark.parametrize(
    "use", ["def f(): ...\nf.__doc__ = texts.TEXT.format('f')", "@texts.documented\ndef f(): ..."]
)
def test_a_module_is_imported_for_a_template_that_it_uses(read, use):
    read.write("kit/__init__.py", "")
    read.write(
        "kit/texts.py",
        '''
        def documented(function):
            function.__doc__ = TEXT.format(function.__name__)
            return function

        TEXT = """Call it.

        >>> {}()
        """
        ''',
    )
    read.write("kit/user.py", f"from kit import texts\n{use}\n")
    read.write("kit/other.py", "raise SystemExit")
    assert {name: sources(e) for name, e in read.modules().items()} == {"kit.user.f": ["f()"]}
