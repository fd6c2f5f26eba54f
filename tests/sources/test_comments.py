"""What the comments of a block claim, and of which statement."""

import re
import textwrap

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from docval.core.comments import Shape, Unread
from docval.sources.code.forms import FORMS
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


def read(code):
    return [claim for _, claim in claims_in(code) if not isinstance(claim, Unread)]


def kind_of(claim):
    return type(claim).__name__.lower()


def certain(code):
    return [(kind_of(claim), claim.text) for claim in read(code) if not claim.doubtful]


def sizes(claim):
    return [[int(a.text) if a.text.isdigit() else None for a in s.axes] for s in claim.shapes]


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.example)
def test_each_form_reads_its_example_and_no_other_does(form, monkeypatch):
    (claim,) = read(form.example)
    assert type(claim) is form.reads_as
    monkeypatch.setattr("docval.sources.code.forms.FORMS", [f for f in FORMS if f is not form])
    assert read(form.example) != [claim]


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("shape: (2, 3), dtype: int64", "shape (2, 3); attribute int64"),
        ("(2, 3) torch.float32", "shape (2, 3); attribute torch.float32"),
        ("float32 tensor, (B, 3)", "attribute float32; shape (B, 3)"),
        ("is_leaf: True and grad_fn=None", "attribute True; attribute None"),
        ("a new tensor with requires_grad=False", "attribute False"),
        ("grad_fn=<MulBackward0>", "attribute MulBackward0"),
        ("uint8 -> float32", "attribute float32"),
        ("logits: (B, T, vocab)", "shape (B, T, vocab)"),
        ("reshape to (B, -1)", "shape (B, -1)"),
        ("y = 4, x.grad is None", "value 4; value None"),
        ("values=tensor([1]), indices=tensor([0])", "attribute tensor([1]); attribute tensor([0])"),
        ("(2, 3), device: cuda", "shape (2, 3); unread"),
        ("(2, 3) if batched", "unread"),
        ("(2, 3) + (3,)", "unread"),
        ("[0, 1]", "unread"),
        ("[12]", "unread"),
        ("each of shape (2, 3)", "unread"),
        ("repeats: (2, 1)", "unread"),
        ("mean over (H, W)", "unread"),
        ("set requires_grad=True to track it", "unread"),
        ("default: dtype=float32", "unread"),
        ("(1)", ""),
        ("(He et al., 2016)", ""),
        ("y = torch.add(x, 1)", ""),
        ("the second layer", ""),
    ],
)
def test_a_comment_is_read_clause_by_clause(comment, expected):
    found = [claim for _, claim in claims_in(f"y = f(x)  # {comment}")]
    words = ("unread" if isinstance(c, Unread) else f"{kind_of(c)} {c.text}" for c in found)
    assert "; ".join(words) == expected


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
        ("(B, H*W, 16*5*5)", [[None, None, None]]),
        ("(batch=2, -1, <=8)", [[2, None, None]]),
        ("(B, C) -> (B, 10)", [[None, 10]]),
        ("(1, 8), (1,) and (1)", [[1, 8], [1], [1]]),
        ("((1, 2), (3, 4))", [[1, 2], [3, 4]]),
        ("(2, 3)  # noqa: E501", [[2, 3]]),
        ("(2,\xa03)  # (1)!", [[2, 3]]),
    ],
)
def test_shapes(comment, expected):
    (claim,) = read(f"y = f(x)  # {comment}")
    assert (type(claim), sizes(claim)) == (Shape, expected)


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
        ("print(x)\n# => {'a': 1,\n# =>  'b': 2}", "value", "{'a': 1,\n 'b': 2}"),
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
        "y = f(x)  # [12]",
        "with torch.autocast('cuda'):\n    y = f(x)  # float16",
        "y = x[1, 2]  # (1, 2)",
        "y -= 1  # y = 2 - 1 = 1",
        "y = f(x)\n# x.grad = None",
        "y = f(x)\n# y.requires_grad = True",
        "lr = 0.1  # lr = 0.01",
        "error = y - x  # Error: how far off it is",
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
        "loss = total / len(samples)  # 100 samples",
        "y = x.sum(dim=0)  # 3 rows",
        "store.set('a', 1)\n# Should return 1\nstore.get('a')",
        "P, L, U = f(x)  # P, L, U are the factors",
        "y = f(x)  # 3x3 matrix times a vector",
    ],
)
def test_nor_is_this_a_guess(code):
    assert read(code) == []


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
    (claim,) = {watch.claim for watch in piece.watches}
    assert (claim.subjects, sizes(claim)) == (("q", "k"), [[None, 2], [3]])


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
    assert claim.text == repr(value) and not isinstance(claim, Unread)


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
    for claim in read(code):
        texts = claim.text.split("\n")
        assert claim.lead + texts[0] in lines[claim.line - 1]
        assert lines[claim.end_line - 1].endswith(texts[-1] + claim.tail)
