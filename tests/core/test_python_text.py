import io
import tokenize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.core.python_text import STRING_OR_COMMENT, imported_modules

awkward = st.text("'\"\\#\n a", max_size=8)


@given(st.lists(st.tuples(awkward, st.sampled_from(["'", '"', "'''", '"""'])), max_size=4))
def test_strings_and_comments_are_those_that_python_finds(parts):
    def literal(text, quote):
        text = text.replace("\\", "\\\\").replace(quote[0], "\\" + quote[0])
        return quote + (text if len(quote) == 3 else text.replace("\n", "\\\n")) + quote

    source = "".join(f"x = {literal(*part)}  # it's\n" for part in parts)
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    kinds = tokenize.STRING, tokenize.COMMENT
    found = [match[0] for match in STRING_OR_COMMENT.finditer(source)]
    assert found == [it.string for it in tokens if it.type in kinds]


@pytest.mark.parametrize(
    ("text", "modules"),
    [
        ("import a.b as c, d; import e  # import f", {"a.b", "d", "e"}),
        ("Prose.\n\n  >>> from a import (b,\n  ...     c)\n", {"a"}),
        ("import a, \\\n    b\r\nfrom . import c", {"a", "b"}),
        ("import the data first\nfrom here on", set()),
    ],
)
def test_imports_are_read_by_python(text, modules):
    assert imported_modules(text) == modules
