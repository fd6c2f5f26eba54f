"""What the comments of a block claim, and of which statement."""

import re
import textwrap

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from docval.sources.code.plain_code import read_code
from docval.sources.code.subjects import with_comment_claims
from docval.sources.source import split_lines


def claims_in(code):
    """Each claim, with the code that it is about."""
    found = []
    for piece in with_comment_claims(read_code(split_lines(textwrap.dedent(code).strip("\n")))):
        found += [(piece.source, piece.claim)] if piece.claim else []
        found += [(inner.code, inner.claim) for inner in piece.inner_claims]
    return [(source.partition("#")[0].strip(), claim) for source, claim in found]


def certain(code):
    return [(claim.kind, claim.text) for _, claim in claims_in(code) if not claim.doubtful]


def sizes(claim):
    return [[axis.size for axis in shape.axes] for shape in claim.shapes]


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("(1, 1000)", [[1, 1000]]),
        ("(5, 1000) - 5, because there are 5 images", [[5, 1000]]),
        ("(1, 65) - (batch x patches)", [[1, 65]]),
        ("(2, 3) (batch, time)", [[2, 3]]),
        ("[3, 4]", [[3, 4]]),
        ("()", [[]]),
        ("shape: [16]", [[16]]),
        ("Shape = (16)", [[16]]),
        ("output shape is (0, 3)", [[0, 3]]),
        ("torch.Size([2, 3])", [[2, 3]]),
        ("=> ``(2, 3)``", [[2, 3]]),
        ("2x3x4", [[2, 3, 4]]),
        ("3x4 matrix", [[3, 4]]),
        ("Returns a 2 x 3 x 4 tensor", [[2, 3, 4]]),
        ("BxNx2", [[None, None, 2]]),
        ("batch x 3 x width", [[None, 3, None]]),
        ("B, T, 64", [[None, None, 64]]),
        ("(batch, 4)", [[None, 4]]),
        ("[batch size, seq len]", [[None, None]]),
        ("(B, H*W, 16*5*5)", [[None, None, 400]]),
        ("(batch=2, -1, <=8)", [[2, None, None]]),
        ("(B, C) -> (B, 10)", [[None, 10]]),
        ("(1, 8), (1,) and (1)", [[1, 8], [1], [1]]),
        ("((1, 2), (3, 4))", [[1, 2], [3, 4]]),
        ("(2, 3)  # noqa: E501", [[2, 3]]),
        ("(2,\xa03)  # (1)!", [[2, 3]]),
    ],
)
def test_shapes(comment, expected):
    ((_, claim),) = claims_in(f"y = f(x)  # {comment}")
    assert (claim.kind, sizes(claim)) == ("shape", expected)


@pytest.mark.parametrize(
    ("code", "kind", "text"),
    [
        ("print(x)  # tensor([1., 2.], grad_fn=<AddBackward0>)", "value", None),
        ("print(x)  # True because it is a leaf", "value", "True"),
        ("print(x)  # 0.5, whatever w holds", "value", "0.5"),
        ("print(a, b)  # 1 None", "value", "1 None"),
        ("x.dtype  # => torch.float32", "value", "torch.float32"),
        ("x  # -> {'a': 1}", "value", "{'a': 1}"),
        ("print(x)  # prints [ nan, 0.]", "value", "[ nan, 0.]"),
        ("y = f(x)  # tensor(2.)", "value", "tensor(2.)"),
        ("n = len(x)  # Output: 3", "value", "3"),
        (
            "print(x)\n# tensor([[1],\n#         [2]])\ny = 1",
            "value",
            "tensor([[1],\n        [2]])",
        ),
        ("print(x)\n# Output:\n#   1\n#   2", "output", "1\n2"),
        ("x\n\n#> any text\n#>   more\n# A remark", "output", "any text\n  more"),
        ("x  #>", "output", ""),
        ("print(x.grad)  # x.grad = 2", "value", "2"),
        ("print(x.grad)  # dy/dx = 2*x + 3 = 7", "value", "7"),
        ("print(x.grad)  # Now 3.0", "value", "3.0"),
        ("print(x)  # the 2nd one\n# tensor(1)", "value", "tensor(1)"),
        ("for x in y:\n    print(x)\n# 0\n# 1\n# 2 is left out", "value", "0\n1"),
        ("f()  # \u274c KeyError here", "error", "KeyError"),
        ("x\n: [1,\n:  2]\ny", "output", "[1,\n 2]"),
        ("f()  # raises TypeError", "error", "TypeError"),
        ("f()  # This will raise a `ValueError`, since x < 0", "error", "ValueError"),
        ("f()  # torch.linalg.LinAlgError: singular", "error", None),
        ("# RuntimeError: no grad\nf()", "error", "RuntimeError: no grad"),
        (
            "f()\n# Traceback (most recent call last):\n#   ...\n# KeyError: 1",
            "error",
            "KeyError: 1",
        ),
    ],
)
def test_values_and_errors(code, kind, text):
    assert certain(code) == [(kind, text or code.partition("# ")[2] * (text is None))]


@pytest.mark.parametrize(
    "code",
    [
        "y = f(x)  # (see the next section)",
        "y = f(x)  # (optional, slow)",
        "y = f(x)  # (left, right)",
        "y = f(x)  # (x1, y1, x2, y2)",
        "y = f(x)  # (1)",
        "y = f(x)  # (1)!",
        "y = f(x)  # [0, 255]",
        "y = f(x)  # [-1, 1]",
        "y = f(x)  # [1, 2)",
        "y = f(x)  # (3, 3) kernel",
        "y = f(x)  # (2, 3) if batched",
        "y = f(x)  # (2, 3) or (3,)",
        "y = f(x)  # 14x14 grid",
        "y = f(x)  # 0x10",
        "y = f(x)  # input of shape (2, 3)",
        "y = f(x)  # x is broadcast to shape (2, 3)",
        "y = f(x)  # 0.1",
        "y = f(x)  # False",
        "y = f(x)  # returns the logits",
        "print(x)  # 1 per channel",
        "print(x)  # 0.5 * x",
        "print(x)  # about 0.5",
        "print(x)  # 0.5, roughly",
        "print(x)  # True if it is a leaf",
        "print(x)  # prints the loss",
        "print(x)\n# tensor(y)",
        "print(x)\n# torch.tensor([1, 2])",
        "print(x)\n# Next:\n# (2, 3)",
        "print(x)\n\n# 2\nprint(y)",
        "x = 3\n# With another x, this\n# prints 4\nprint(x)",
        "x = 3\n# prints 3 rows\nprint(x)",
        "size = 1\n# size = (2, 3)",
        "f(\n    a,  # (2, 3)\n)",
        "f()  # raises ValueError if x is negative",
        "# This raises KeyError:\n# g()\nf()",
        "# The next line avoids a\n# KeyError: 1\nf()",
        "print(y)  # dy/dx at x = 2",
        "print(y)  # dim = 0",
        "f()  # may raise ValueError",
        "f()  # ValueError is caught below",
        "def f():\n    g()  # raises ValueError",
        "import torch  # (2, 3)",
        "for x in y:  # (2, 3)\n    pass",
        "s = '''\nx  # (2, 3)\n'''",
    ],
)
def test_an_ordinary_comment_is_no_claim(code):
    assert certain(code) == []


@pytest.mark.parametrize(
    "code",
    [
        "y = f(x)\n# f(batch, 4)",
        "y = f(x)  # x[2, 3]",
        "store.set('a', 1)\n# Should return 1\nstore.get('a')",
        "P, L, U = f(x)  # P, L, U are the factors",
        "y = f(x)  # 3x3 matrix times a vector",
    ],
)
def test_nor_is_this_a_guess(code):
    assert claims_in(code) == []


@pytest.mark.parametrize("before", ["", "x = 3\n", "print(y)\n\n"])
@pytest.mark.parametrize("comment", ["prints 3", "Should return 3, as x is\n# not changed"])
def test_a_comment_may_announce_the_output_below_it(before, comment):
    ((code, claim),) = claims_in(f"{before}# {comment}\nprint(x)")
    assert (code, claim.text) == ("print(x)", "3")


def test_a_claim_is_about_the_innermost_statement():
    found = claims_in("""
        class Net:
            def forward(self, x):  # x: (B, 3)
                y = f(
                    x,
                )  # (B, 4)
                return g(y)  # (B,)
        for x in batches:
            print(x)  # 1
        # Output: 2
    """)
    assert [(code.split("\n")[0], claim.text) for code, claim in found] == [
        ("y = f(", "(B, 3)"),
        ("y = f(", "(B, 4)"),
        ("return g(y)", "(B,)"),
        ("for x in batches:", "2"),
        ("print(x)", "1"),
    ]


def test_a_comment_may_name_several_variables():
    (piece,) = with_comment_claims(
        read_code(split_lines("q, k = f()  # q: (B, 2), k.shape == [3]"))
    )
    assert {(watch.subject, watch.claim.text) for watch in piece.watches} == {
        ("q", "(B, 2)"),
        ("k", "[3]"),
    }


NAMES = st.sampled_from(["batch", "B", "seq_len", "n_heads", "hidden dim", "H*W"])
SHAPES = st.lists(st.lists(st.integers(1, 4096) | NAMES, min_size=2, max_size=5), min_size=1)
LABELS = st.sampled_from(["", "shape: ", "-> ", "Output: ", "size "])
REMARKS = st.sampled_from(["", " - one per sample", ", as above", "  # type: ignore", "."])
PROSE = "the a of is loss shape size prints output raises returns error x y 2 0.5 1st per and to"


@seed(12)
@given(SHAPES, st.sampled_from(["({})", "[{}]", "torch.Size([{}])"]), LABELS, REMARKS)
def test_a_written_shape_is_read_back_with_its_span(shapes, form, label, remark):
    text = ", ".join(form.format(", ".join(map(str, shape))) for shape in shapes)
    comment = f"# {label}{text}{remark}"
    ((_, claim),) = claims_in(f"y = f(z)  {comment}")
    assert sizes(claim) == [[a if isinstance(a, int) else None for a in s] for s in shapes]
    assert (claim.text, claim.lead + claim.text + claim.tail) == (text, comment)


@seed(12)
@given(
    st.recursive(st.integers() | st.floats() | st.booleans() | st.none(), st.lists, max_leaves=9),
    st.sampled_from(["", "=> ", "prints ", "Output: "]),
)
def test_a_repr_is_read_back(value, label):
    ((_, claim),) = claims_in(f"print(z)  # {label}{value!r}")
    assert (claim.text, claim.doubtful) == (repr(value), False)


@seed(12)
@given(st.lists(st.sampled_from(PROSE.split()), min_size=2, max_size=8), st.booleans())
def test_words_are_no_claim(words, assigns):
    sentence = " ".join(words)
    # Its last words could be a value, as in "prints 2", or a shape, as in "2 x 2".
    assert certain(f"{'y = f(x)' if assigns else 'print(x)'}  # {sentence} here") == [] or (
        re.search(r"\w x \w", sentence)
    )


@seed(12)
@settings(max_examples=300)
@given(st.lists(st.text("()[]{},.:#>-=x*'\"01 aB\t\xa0", max_size=14), min_size=1, max_size=3))
def test_any_claim_is_found_at_its_span(comments):
    code = "print(x)  " + "\n".join(f"#{comment}".rstrip() for comment in comments)
    lines = code.replace("\xa0", " ").split("\n")
    for _, claim in claims_in(code):
        texts = claim.text.split("\n")
        assert claim.lead + texts[0] in lines[claim.line - 1]
        assert lines[claim.end_line - 1].endswith(texts[-1] + claim.tail)
