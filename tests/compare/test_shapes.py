"""The one matcher of documented shapes."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from docval.compare.shapes import matches


@pytest.mark.parametrize(
    ("shape", "sizes", "known", "expected"),
    [
        ("B T 4", (2, 5, 4), {}, [{"B": 2, "T": 5}]),
        ("B T 4", (2, 4, 5), {}, []),
        ("B S S", (2, 5, 7), {}, []),
        ("B T", (2, 5), {"T": 2}, []),
        ("2*C C", (8, 4), {}, [{"C": 4}]),
        ("2*C C", (9, 4), {}, []),
        ("H*W ?", (6, 1), {}, [{}]),
        ("H/2 H/2", (3, 4), {"H": 7}, [{"H": 7}]),
        ("H//2", (4,), {"H": 7}, []),
        ("cfg.width+1", (4,), {"cfg.width": 4}, []),
        ("H' H", (4, 5), {}, [{"H'": 4, "H": 5}]),
        ("* C *", (2, 3), {}, [{"C": 2}, {"C": 3}]),
        ("9**9**9**9 1/0", (2, 3), {}, [{}]),
        ("", (1,), {}, []),
    ],
)
def test_matches(shape, sizes, known, expected):
    assert list(matches(shape.split(), sizes, known)) == expected


@seed(22)
@given(st.permutations(["B", "T", "C", "2*C"]))
def test_axes_of_known_sizes_fit_in_their_own_order_only(shape):
    fits = any(matches(shape, (2, 10, 4, 8), {"B": 2, "T": 10, "C": 4}))
    assert fits == (shape == ["B", "T", "C", "2*C"])
