from pathlib import Path

import pytest

from docval.core.config import Settings, override
from docval.core.model import UsageError


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("timeout", ".5", 0.5),
        ("jobs", "2", 2),
        ("cache", "False", False),
        ("offline", 1, True),
        ("paths", "docs", ("docs",)),
        ("paths", [Path("docs")], ("docs",)),
        ("json", Path("null"), "null"),
        ("setup", ["a = 1", "b = 2"], "a = 1\nb = 2"),
        ("memory", "2GiB", 2**31),
        ("hints", [{"pattern": "a", "hint": "b"}], (("a", "b"),)),
    ],
)
def test_a_value_as_a_file_or_flag_gives_it(name, given, value):
    assert getattr(override(Settings(Path()), {name: given}), name) == value


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("timeout", "nan", "a positive number of seconds"),
        ("jobs", True, "a whole number from 1"),
        ("seed", -1, "a whole number from 0"),
        ("cache", "maybe", "true or false"),
        ("paths", [1], "a list of strings"),
        ("json", 1, "a string"),
        ("cwd", "rot", "one of scratch, root. Did you mean 'root'"),
        ("dialect", "xdoc", "Did you mean 'xdoctest'"),
        ("checks", {"gradient": "of"}, "Did you mean 'off'"),
        ("preview", [], "a table"),
        ("hints", [{"pattern": "a"}], "each with a `pattern` and a `hint`"),
        ("overrides", {"paths": []}, "a list of tables"),
        ("root", "/", "unknown setting"),
    ],
)
def test_a_wrong_value_is_named_with_what_was_expected(name, given, words):
    with pytest.raises(UsageError, match=f"^{name}.*{words}"):
        override(Settings(Path()), {name: given})
