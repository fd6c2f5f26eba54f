"""Code that stands for other code is a sketch, and a slip is not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.gaps.syntax import sketch


@pytest.mark.parametrize(
    "source",
    [
        "model = ...",
        "f(a=1, ...)",
        "f(a, steps=..)",
        "class Net(Module):\n    def forward(self, x):\n        ...",
        "def step(batch):\n    # your code",
        "if ready:\n    # Train.\nelse:\n    wait()",
        "x = <your tensor>",
        "model = your model",
        "math.{op}(2)",
        "for each batch in data:\n    train",
        "pip install torch",
        "!ls",
        "$ python train.py",
        "+ model = prepare(model)",
        "return x",
        "if done:\n    break",
        "    self.layer = Linear(2, 2)",
        "scale(x: Tensor, by=2)",
        "scale(x, *, by)",
        "scale(x, by=2) -> Tensor",
        "def scale(x, by=2)",
        "lib.Scale(by=2, **kwargs):",
        "Equation:  ij,jk->ik",
        "Epoch 1: loss=0.3",
        'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    main()',
        "RuntimeError: Expected all tensors to be on the same device",
        '"lr": 0.1,',
    ],
)
def test_a_sketch(source):
    assert sketch(source)


@pytest.mark.parametrize(
    "source",
    [
        "y = x[..., 0]",
        "a: tuple[int, ...] = ()",
        "print('...', '<b>')",
        "load('path/to/model.pt')",
        "class Failed(Exception): ...",
        "f(\n    a=1\n    b=2,\n)",
        "x = f(1",
        "x = f(1))",
        "x = f([1, 2))",
        "x = f('a)",
        "x = f(1,, 2)",
        "f(a=1, b)",
        "f(a=1, a=2)",
        "f({'a': 1 'b': 2})",
        "x = \u201cabc\u201d",
        "print 'a'",
        "improt torch",
        "if x = 1:\n    f()",
        "def f(x)\n    return x",
        "async def f(x) -> int\n    return x",
        "x = 1\n    y = 2",
        "def f(x):\n    y = x\n   return y",
        "class A:\n    def f(self):\n    return 1",
    ],
)
def test_code_and_its_slips(source):
    assert sketch(source) is None


def test_a_body_that_is_not_indented_is_a_slip_and_a_list_of_headings_is_not():
    assert sketch("for x in xs:", "print(x)") is None
    assert sketch("def first(x):", "def second(x):")
    assert sketch("def first(x):", '"""Does this."""')
    assert sketch("for x in xs:")


def test_behind_a_prompt_only_a_placeholder_makes_a_sketch():
    assert sketch("f(a=1, ...)", is_plain=False)
    assert sketch("layer = Layer(2)  // Shape 2 -> 10", is_plain=False) is None


CODE = "for name, size in [('a', 1), ('b', 2)]:\n    sizes[name] = scale(size, by={'x': 2})"


@given(st.sampled_from([index for index, mark in enumerate(CODE) if mark in ")]}"]))
def test_any_dropped_closing_bracket_is_a_slip(index):
    assert sketch(CODE[:index] + CODE[index + 1 :]) is None


@given(st.text("ab1 \n\t(),:=.'\"#\\\0", min_size=1, max_size=20))
def test_no_text_breaks_it(text):
    gap = sketch(text)
    assert gap is None or gap.need == "placeholder"
