"""Reference sections are read with their true lines, and compared with the object's code."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.core.sections import RESULT
from docval.sources.docstrings.sections.reading import read_sections
from docval.sources.docstrings.sections.results import result_claims
from docval.sources.docstrings.sections.shapes import shape_claims
from docval.sources.source import split_lines


def faults(read, source, **settings):
    read.write("sample.py", source)
    examples = read.modules("sample.py", **{"scope": "all"} | settings).values()
    assert any(not it.unchecked for e in examples if e.reference for it in e.reference.sections)
    return [
        (example.line + fault.offset, fault.message)
        for example in examples
        if example.reference
        for fault in example.reference.faults
    ]


def function(signature, body, code="pass"):
    text = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return (
        f'import enum, math\ndef f({signature}):\n    r"""Summary.\n{text}\n    """\n    {code}\n'
    )


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("Args:\n    x: one.\n    size (int): two.", 6),
        ("Args:\n\n    x (:class:`A`): one\n        more.\n    size (:class:`B`): two.", 8),
        ("Keyword args:\n    x, size: both.", 5),
        ("\nParameters\n----------\nx : int\n    One.\nsize : int\n\nReturns\n-------\nint", 8),
        (":param x: one.\n:param int size: two,\n    and more.", 5),
    ],
)
def test_a_parameter_that_is_not_taken_is_found_in_each_style(read, body, line):
    assert faults(read, function("x, length", body)) == [(line, "f takes no parameter 'size'")]


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        ("x, **options", "Args:\n    verbose: passed on."),
        ("*tensors", "Args:\n    a: the first.\n    b: the second."),
        ("*args, **kwargs", "Args:\n    \\*args: these.\n    **kwargs: those."),
        ("a, /", "Args:\n    input: any name will do."),
        ("x, y", "Args:\n    x: y is left out, which is not false."),
        ("x", "Args:\n    x: one.\n    Note: a remark.\n    see https://example.org: this."),
        ("data", "Args:\n    data: a dict with these keys.\n\nKeyword Args:\n    image: one."),
        ("x", "\nParameters\n----------\nx : int\n    One.\nall of these are needed"),
        ("a, b", "Args:\n    a: as in {'n': 1, 'k': 2}.\n    b: two.\n    k: how many."),
        ("hook", "Args:\n    hook: it takes\n\n        Args:\n            module: the module."),
    ],
)
def test_what_may_be_true_is_not_blamed(read, signature, body):
    assert faults(read, function(signature, body)) == []


def test_a_signature_line_is_checked(read):
    source = '''
        def relu(x, inplace=False):
            """relu(input, inplace=True) -> Tensor"""
    '''
    assert faults(read, source) == [
        (2, "'inplace' is documented with the default True, but its default is False"),
        (2, "relu takes no parameter 'input'"),
    ]


def test_constructors_decorators_and_overloads_are_followed(read):
    source = '''
        import dataclasses, functools, typing

        def timed(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                kwargs.pop("timeout", None)
                return function(*args, **kwargs)
            return wrapper

        @timed
        def fetch(url):
            """Args:
                url: where.
                timeout: taken by the decorator.
                retries: taken by nothing.
            """

        @dataclasses.dataclass
        class Base:
            width: int = 3

        class Child(Base):
            """A child.

            Args:
                width: Default: 4.
                x: the input of a call.
                depth: none such.
            """
            def __call__(self, x): ...

            @classmethod
            def load(cls, path):
                """Load.

                :param file: none such.
                """

        @typing.overload
        def pick(*, index): ...
        def pick(key=None):
            """Pick.

            Args:
                index: in an overload.
            """
    '''
    assert faults(read, source) == [
        (15, "fetch takes no parameter 'retries'"),
        (26, "'width' is documented with the default 4, but its default is 3"),
        (28, "Child takes no parameter 'depth'"),
        (36, "load takes no parameter 'file'"),
    ]


@pytest.mark.parametrize(("signature", "is_false"), [("", False), ("mode", True)])
def test_a_context_manager_that_takes_nothing_describes_other_calls(read, signature, is_false):
    source = function(signature, "Args:\n    target: of the loss inside the block.", "yield")
    source = source.replace("def f", "import contextlib\n@contextlib.contextmanager\ndef f")
    assert len(faults(read, source)) == is_false


def test_a_shared_docstring_may_describe_any_of_its_objects(read):
    source = function("x", "Args:\n    y: only g takes it.")
    assert faults(read, f"{source}def g(y): pass\ng.__doc__ = f.__doc__\n") == []


@pytest.mark.parametrize(
    ("default", "said", "is_false"),
    [
        ("1e-5", "Default: 0.00001", False),
        ("1e-5", "Default: ``1e-6``.", True),
        ("1e-5", "a floor (default: 1e-4)", True),
        ("1e-5", "a floor (default=1e-4).", True),
        ("1e-5", "Defaults to 1e-4.", True),
        ("1e-5", "a floor, default 1e-4", True),
        ("1e-5", "The default value is :math:`0.1`.", True),
        ("1e-5", "a floor, 0.1 by default.", True),
        ("1 / 3", "Default: 0.333", False),
        ("1 / 3", "Default: 1/3", False),
        ("0.25", "Default: 0.2", True),
        ("True", "Default: true", False),
        ("True", "Default: ``False``", True),
        ("False", "Default: None", True),
        ("None", "Default: 1.0", False),
        ("(1, 1)", "Default: 1", False),
        ("(0.9, 0.999)", "Default: [0.9, 0.999]", False),
        ("(0.9, 0.999)", "(default: (0.9, 0.99))", True),
        ("'mean'", "Default: mean", False),
        ("'cache'", 'Defaults to "./cache".', False),
        ("'mean'", "Default: ``'sum'``", True),
        ("'mean'", "averaged (default behaviour)", False),
        ("math.pi", "Default: ``math.pi``", False),
        ("math.pi", "Default: ``math.e``", True),
        ("object()", "Default: 3", False),
        ("2", "Default: 1 if x is a vector, else 2", False),
        ("2", "Default: 0.5 * x", False),
        ("2", "Default: the length of x", False),
        ("2", "If x is a vector, defaults to 1.", False),
        ("2", "Unused if `x` is True (default: False).", False),
        ("2", "Doubled if ``option`` is True (the default is False).", False),
        ("True", "Copies if ``a`` is True (the default is False).", True),
        ("-1", "Default: 1", True),
    ],
)
def test_defaults_are_compared_by_value(read, default, said, is_false):
    found = faults(read, function(f"x, a={default}", f"Args:\n    a: {said}"))
    assert [line for line, _ in found] == [5] * is_false


def test_a_placeholder_may_stand_for_a_default_that_is_set_later(read):
    body = "Args:\n    jobs: Default: 4"
    assert faults(read, function("jobs=-1", body, "jobs = 4 if jobs < 0 else jobs")) == []
    assert faults(read, function("jobs", body)) == [
        (5, "'jobs' is documented with the default 4, but it is required")
    ]


@pytest.mark.parametrize(
    ("signature", "said", "code", "is_false"),
    [
        ("a=UNSET", "(default: None)", "pass", False),
        ("a=UNSET", "Default: 'x'", "return 'x' if a is UNSET else a", False),
        ("a=UNSET", "Default: 'x'", "pass", True),
        ("a='acme/net-small'", "(default: SmallNet)", "pass", False),
        ("a='mean'", "Default: sum", "return a == 'sum'", True),
        ("a=False", "Uses the ``size`` that you pass (224 by default).", "pass", False),
        ("a=None", "Default: 1e-5", "if a is None:\n        a = 1e-8", True),
        ("a=None", "Default: 1e-8", "if a is None:\n        a = 1e-8", False),
        ("a=None", "Default: None", "if a is None:\n        a = 1e-8", False),
        ("a=None", "Default: 3", "a = 2 if a is None else a", True),
        ("a=None", "Default: 3", "a = look(a)\n    a = a or 2", False),
        ("a=-1", "Default: 4", "return real(a)", False),
    ],
)
def test_a_default_may_stand_for_another(read, signature, said, code, is_false):
    source = function(signature, f"Args:\n    a: {said}", code).replace("\n", "; UNSET = '?'\n", 1)
    source += "def real(a):\n    a = 4 if a < 0 else a\n"
    assert [line for line, _ in faults(read, source)] == [5] * is_false


@pytest.mark.parametrize(
    ("signature", "code", "is_false"),
    [
        ("*args", "return real(*args)", False),
        ("*args", "return len(args)", True),
        ("", "def hook(size): ...\n    return hook", False),
        ("", "def hook(other): ...\n    return hook", True),
    ],
)
def test_a_wrapper_may_describe_the_real_function(read, signature, code, is_false):
    body = "Args:\n    size: how many." + "\n    *args: the rest." * bool(signature)
    assert len(faults(read, function(signature, body, code))) == is_false


@pytest.mark.parametrize(
    ("section", "more", "is_false"),
    [
        ("Attributes:\n        sigma: it.", "", True),
        (":ivar sigma: it.", "", True),
        ("Attributes\n    ----------\n    sigma : int", "", True),
        ("Attributes:\n        width: it.", "", False),
        ("Attributes:\n        sigma: it.", "    def fit(self): self.sigma = 1", False),
        ("Attributes:\n        sigma: it.", "    sigma: int", False),
        ("Attributes:\n        sigma: it.", "def attach(blob): blob.sigma = 1", False),
        ("Attributes:\n        sigma: it.", "    def put(self, n): setattr(self, n, 1)", False),
    ],
)
def test_an_attribute_is_false_if_nothing_can_set_it(read, section, more, is_false):
    head = (
        f'class Blob:\n    """A blob.\n\n    Args:\n        width: it.\n\n    {section}\n    """\n'
    )
    source = f"{head}    def __init__(self, width): self.width = width\n{more}\n"
    expected = ["no instance of Blob has the attribute 'sigma'"] * is_false
    assert [message for _, message in faults(read, source)] == expected


def test_an_assert_contradicts_the_item_that_describes_it(read):
    code = "assert n % 2 == 0, 'n is odd'\n    return int(n)"
    body = "Args:\n    n: it.\n\nRaises:\n    ValueError: if n is {}."
    assert faults(read, function("n", body.format("odd"), code)) == [
        (8, "documented ValueError, but an `assert` raises AssertionError")
    ]


def test_the_default_of_a_listed_field_is_not_that_of_a_required_parameter(read):
    body = "Args:\n    paths: Tuples.\n\n        * ``weight``: A factor. Defaults to 1."
    assert faults(read, function("paths", body)) == []


@pytest.mark.parametrize(
    ("documented", "code", "is_false"),
    [
        ("ValueError: if n is odd.", "return n", False),
        ("Exception: if n is odd.", "return n", False),
        ("TypeError: if n is odd.", "return n", True),
        ("RuntimeError: if n is odd.", "return math.sqrt(n)", True),
        ("TypeError: if n is not a number.", "return n", False),
        ("KeyError: if it is unknown.", "return {2: 1}[n]", False),
        ("OSError: if the file is missing.", "return open(n)", False),
        ("OverflowError: if n is huge.", "raise OverflowError", False),
    ],
)
def test_raises_is_false_only_if_it_stands_for_the_error_shown(read, documented, code, is_false):
    body = (
        f"Raises:\n    {documented}\n\n>>> f(3)\nTraceback (most recent call last):\nValueError: 3"
    )
    code = f"if n % 2:\n        raise ValueError(f'{{n}} is odd')\n    {code}"
    assert [line for line, _ in faults(read, function("n", body, code))] == [5] * is_false


def test_scope_decides_which_docstrings_are_read(read):
    wrong = "Args:\n    y: none such."
    read.write("pkg/__init__.py", "from pkg._impl import f as exported")
    read.write("pkg/_impl.py", function("x", wrong))
    read.write("pkg/shown.py", function("x", f"{wrong}\n\n>>> f(1)"))
    read.write("pkg/private.py", function("x", wrong).replace("def f", "def _f"))
    read.write("pkg/needy.py", "import absent_package\n" + function("x", wrong))
    read.write("train.py", function("x", wrong) + "print('an hour of training')\n")
    assert list(read.modules()) == ["pkg.shown.f"]
    everything = read.modules(scope="all")
    assert sorted(everything) == ["pkg.exported", "pkg.needy", "pkg.shown.f"]
    assert "absent_package" in everything["pkg.needy"].skip
    unchecked = read.modules(scope="all", checks={"section": "off"})
    assert [example.reference for example in unchecked.values()] == [None]
    assert sorted(read.modules(scope="all", exclude=("pkg.shown.f", "pkg.needy"))) == [
        "pkg.exported"
    ]


def shapes(text):
    claims = shape_claims(split_lines(text), ["x", "target"])
    return [(c.subject, [" ".join(shape) for shape in c.shapes], c.same_as) for c in claims]


@pytest.mark.parametrize(
    ("item", "claim"),
    [
        (r"- Input: :math:`(N, C_{in})` or :math:`(C_\text{in})`", ("x", ["N C_in", "C_in"], None)),
        ("Input2: (B, 3, H / 2), where H is even", ("target", ["B 3 H/2"], None)),
        (r"- x: logits ``[*, C]`` in :math:`[0, 1]`", ("x", ["* C"], None)),
        ("- Target: :math:`(N, d_1, d_2, ..., d_K)`", ("target", ["N * * * *"], None)),
        ("- Output: :math:`(*)`, same shape as the input.", (RESULT, ["*"], "x")),
        ("- Output: same shape as the input.", (RESULT, ["*"], "x")),
        ("- Output: scalar. If ``keep`` is set, then :math:`(N)`.", (RESULT, ["N", ""], None)),
        (
            "- Target: :math:`(N, C)`, or\n  :math:`(C)` if unbatched",
            ("target", ["N C", "C"], None),
        ),
        ("- Target: :math:`(N, C)` and broadcastable with x", ("target", ["? ?"], None)),
        ("- Output: scalar. If ``keep`` is set, then same shape as the input", None),
        ("- Output: :math:`(N)` if ``keep`` is set", None),
        ("- Input: :math:`(N, C)` or anything that can be flattened", None),
        ("- Input: a batch of images :math:`(C, H, W)`", None),
        ("- Weight: :math:`(N, C)`", None),
        ("- Input: :math:`(N)`\n- Input: :math:`(M)`", None),
    ],
)
def test_shape_items(item, claim):
    assert shapes(item) == ([claim] if claim else [])


PIECES = ["Args:", "Shape:", "Raises", "Parameters", "---", ":param ", ":raises ", "- Input: "]
PIECES += ["Returns:", "Returns\n---", ":rtype: ", ":returns: ", "A tuple ", "of shape ", "int"]
PIECES += ["\n", "\n    ", "x", ":", "(", ")", "[", "`", "*", ", ", "\\", " or ", "..."]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_can_be_read_and_each_item_is_on_a_line_that_names_it(text):
    lines = split_lines(text)
    found = read_sections(lines)
    assert all(it.name in lines[it.line - 1].text for it in found.parameters + found.raises)
    assert all(it.label in lines[it.offset - 1].text for it in shape_claims(lines, ["x"]))
    for style in ("google", "numpy"):
        assert all(0 < it.offset <= len(lines) for it in result_claims(style, lines, ["x"], {}))
    if found.returns:
        list(result_claims(*found.returns, ["x"], {}))
