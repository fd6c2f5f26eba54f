import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.compare import meaning
from docval.core.dialects import DIALECTS
from docval.judge.rules import PeerRules, Rules


def rules(*flags, **options):
    return Rules(DIALECTS["docval"], frozenset({"ELLIPSIS", *flags}), **options)


def holds(want, got, *flags, **options):
    return rules(*flags, **options).compare(want, got).holds


SPARSE = """tensor(indices=tensor([[0, 1],
                       [1, 0]]),
       values=tensor([3., 4.]),
       size=(2, 2), nnz=2, layout=torch.sparse_coo)"""

SPELLINGS = [
    ("Stats(mean=0.33)", "Stats(mean=0.3333333333333333)"),
    ("tensor([0.0, 0.3])", "tensor([0.0400, 0.3100])"),
    ("0.0", "3.2e-08"),
    ("0.00", "0.004"),
    ("tensor([ 1.,  2.])", "tensor([1., 2.])"),
    ("tensor([[1, 2], [3, 4]])", "tensor([[1, 2],\n        [3, 4]])"),
    ("tensor([    1.,  2000.])", "tensor([1.0000e+00, 2.0000e+03])"),
    ("tensor([123456.])", "tensor([1.2346e+05])"),
    ("tensor([2.0, 1.0])", "tensor([2., 1.])"),
    ("tensor([0, 0.5])", "tensor([0.0000, 0.5000])"),
    ("tensor([0.33])", "tensor([0.3333])"),
    ("tensor([1.64493])", "tensor([1.6449])"),
    ("tensor([-771.4742])", "tensor([-771.4741])"),
    ("tensor([0., 1.])", "tensor([-4.3711e-08, 1.0000e+00])"),
    ("tensor([0., -0.])", "tensor([-0., 0.])"),
    ("tensor([ nan, -inf])", "tensor([nan, -inf])"),
    ("tensor([(1.+3.j), (2.-4.j)])", "tensor([1.+3.j, 2.-4.j])"),
    ("array([1.+2.j, 0.5+0.j])", "array([1. +2.j, 0.5+0.j])"),
    ("tensor([1.5000+-0.0000j])", "tensor([1.5000+0.j])"),
    ("tensor([ nan+infj])", "tensor([nan+infj])"),
    ("tensor(1., grad_fn=<AddBackward>)", "tensor(1., grad_fn=<AddBackward0>)"),
    ("tensor( 1., grad_fn=<...>)", "tensor(1., grad_fn=<AddBackward0>)"),
    ("tensor([ 1.], ...)", "tensor([1.], dtype=torch.float64)"),
    ("tensor([1.], dtype=torch.float32, device='cpu')", "tensor([1.])"),
    ("<AddBackward object at 0x7f3a5c0d9e10>", "<AddBackward0 object at 0x55d0c0ffee00>"),
    ("tensor([ 0,  1, ...,  9])", "tensor([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])"),
    ("tensor([0, ..., 1000])", "tensor([   0,    1,    2,  ...,  998,  999, 1000])"),
    ("tensor([ 0.33..., 0.66...])", "tensor([0.3333, 0.6667])"),
    ("max(values=tensor(4.), indices=tensor(3))", "max(\nvalues=tensor(4.),\nindices=tensor(3))"),
    (" ".join(SPARSE.split()).replace("3.", "3.0"), SPARSE),
    (
        "OrderedDict({'a': tensor([1.]), 'b': (1, 2)})",
        "OrderedDict([('a', tensor([1.])), ('b', (1, 2))])",
    ),
    ("NestedTensor(size=(2, j1))", "NestedTensor(size=(2, j7))"),
    ("1.5", "np.float64(1.5)"),
    ("[True, 'a']", "[np.True_, np.str_('a')]"),
    ("0.1", "0.10000000149011612"),
    ("{'b': {2, 1}, 'a': 1}", "{'a': 1, 'b': {1, 2}}"),
    ('"word"', "'word'"),
    ("[\n  1,\n  2,\n]", "[1, 2]"),
    ("'one two\n three'", "'one two three'"),
    ("3  # three of them", "3"),
    ("a\n<BLANKLINE>\nb", "a\n\nb"),
    ("torch.long", "torch.int64"),
    ("(torch.tensor(1.0), np.array([1, 2]))", "(tensor(1.), array([1, 2]))"),
    ("x = torch.tensor([1,2])", "x = torch.tensor([1, 2])"),
    ("tensor(1.00000e-07 *\n  [2.8312])", "tensor([2.8312e-07])"),
    ("(tensor(4.), tensor(3))", "torch.return_types.max(\nvalues=tensor(4.),\nindices=tensor(3))"),
    ("red", "\x1b[31mred\x1b[0m"),
]

DIFFERENCES = [
    ("Dropout(p=0.1)", "Dropout(p=0.125)", "p: documented 0.1, got 0.125"),
    ("SGD (\n lr: 0.1\n)", "SGD (\n lr: 0.12\n)", "documented"),
    ("[0.0, 0.1]", "[0.01, 0.1]", "element [0]: documented 0.0, got 0.01"),
    ("0.0", "1e-05", "documented 0.0, got 1e-05"),
    ("tensor([0.0])", "tensor([0.0312])", "element [0]: documented 0.0, got 0.0312"),
    ("tensor([[1, 2], [3, 4]])", "tensor([[1, 2], [3, 5]])", "element [1, 1]: documented 4, got 5"),
    ("tensor([0.3334])", "tensor([0.3333])", "element [0]: documented 0.3334, got 0.3333"),
    ("tensor(2.)", "tensor(2.4000)", "value: documented 2., got 2.4000"),
    ("tensor(0.)", "tensor(1.0000e-09)", "value: documented 0., got 1.0000e-09"),
    ("1e-09", "9e-09", "documented 1e-09, got 9e-09"),
    ("tensor([1e-09, 1.])", "tensor([9.0000e-09, 1.0000e+00])", "element [0]"),
    ("tensor([1.0000e-05, 2.0000e-05])", "tensor([0.0000e+00, 2.0000e-05])", "element [0]"),
    ("1.04", "1.0", "documented 1.04, got 1.0"),
    ("1", "1.0", "type: documented int, got float"),
    ("1", "True", "type: documented int, got bool"),
    ("100000001", "100000002", "documented 100000001"),
    ("tensor([1., 2.])", "tensor([1, 2])", "dtype: documented float32, got int64"),
    ("tensor([1], dtype=torch.int32)", "tensor([1])", "dtype: documented int32, got int64"),
    ("tensor([1])", "tensor([1], dtype=torch.int32)", "dtype: documented int64, got int32"),
    ("tensor([1., ...])", "tensor([1., 2.], dtype=torch.float64)", "dtype: documented float32"),
    ("np.float32(1.5)", "np.float64(1.5)", "dtype: documented float32, got float64"),
    ("tensor([16.+1.j])", "tensor(16.+1.j)", "shape: documented [1], got []"),
    ("tensor([1.+1.j])", "tensor([1.-1.j])", "element [0]"),
    ("tensor([[1, 2]])", "tensor([[1], [2]])", "shape: documented [1, 2], got [2, 1]"),
    ("torch.Size([2])", "torch.Size([2, 1])", "size: documented [2], got [2, 1]"),
    ("torch.Size([2, 3])", "torch.Size([2, 1])", "size: documented [2, 3], got [2, 1]"),
    ("tensor([1.], device='cuda:0')", "tensor([1.])", "device: documented 'cuda:0', got 'cpu'"),
    ("tensor([1.])", "tensor([1.], requires_grad=True)", "requires_grad: documented False"),
    ("tensor([1.], grad_fn=<MulBackward0>)", "tensor([1.])", "grad_fn: documented <MulBackward0>"),
    ("tensor(1., grad_fn=<SumBackward1>)", "tensor(1., grad_fn=<SumBackward0>)", "grad_fn"),
    ("tensor(1., requires_grad=True)", "tensor(1., grad_fn=<SumBackward0>)", "requires_grad"),
    ("21.0", "tensor(21.)", "type: documented float, got tensor"),
    ("array([5.])", "tensor([5.])", "type: documented array, got tensor"),
    ("tensor([1.])", "Parameter containing:\ntensor([1.])", "type: documented tensor, got Param"),
    ("m(values=tensor([1]))", "m(values=tensor([2]))", "element [0] of values"),
    (SPARSE.replace("(2, 2)", "(2, 3)"), SPARSE, "size[1]: documented 3, got 2"),
    ("tensor([[1], [2])", "tensor([[1], [2]])", "a bracket too many or too few"),
    ("torch.long", "torch.int32", "documented torch.int64"),
    ("torch.tensor(1)", "tensor(1.)", "dtype: documented int64, got float32"),
    ("x = tensor([1])", "x = torch.tensor([1])", "documented"),
    ("'torch.tensor(1)'", "'tensor(1)'", "documented"),
    ("{'a': 0.6667, 'b': 0.3333}", "{'a': 0.3333, 'b': 0.6667}", "'a': documented 0.6667"),
    ("OrderedDict({'b': 1, 'a': 2})", "OrderedDict([('a', 2), ('b', 1)])", "documented"),
    ("(1)", "(1,)", "documented (1), got (1,)"),
    ("'a b'", "'a  b'", "documented 'a b', got 'a  b'"),
    ("'0.33'", "'0.3333'", "documented '0.33'"),
    ("2.13.0", "2.13.1", "documented 2.13.0"),
    ("log-2031-04", "log-2031-4", "documented log-2031-04"),
    ("0xff", "0xfe", "documented 0xff"),
    ("tensor([nan])", "tensor([0.])", "element [0]"),
    ("1", "", "documented 1, got nothing"),
    ("1", "1\n2", "documented 1, got 1 2"),
    ("tensor([1., 2.", "tensor([1., 2.])", "documented tensor([1., 2., got"),
    ("a ... z", "a b c", "documented"),
    ("dtype=float32,", "dtype=float64,", "documented"),
]


@pytest.mark.parametrize(("want", "got"), SPELLINGS)
def test_spelling_does_not_matter(want, got):
    assert holds(want, got)


@pytest.mark.parametrize(("want", "got", "message"), DIFFERENCES)
def test_meaning_does_and_the_message_names_it(want, got, message):
    assert not holds(want, got)
    assert message in rules().describe(want, got)


def test_an_omitted_grad_fn_holds_and_is_reported():
    comparison = rules().compare("tensor([2.])", "tensor([2.], grad_fn=<MulBackward0>)")
    assert (comparison.holds, comparison.omitted) == (True, "<MulBackward0>")


def test_main_is_the_docstrings_module():
    assert holds("<class 'shop.cart.Item'>", "<class '__main__.Item'>", module="shop.cart")
    assert not holds("<class 'shop.till.Item'>", "<class '__main__.Item'>", module="shop.cart")


@pytest.mark.parametrize(
    ("flag", "want", "got"),
    [
        ("NUMBER", "0.666", "0.66667"),
        ("FLOAT_CMP", "1.0000001", "1.000005"),
        ("NORMALIZE_WHITESPACE", "'a b'", "'a   b'"),
        ("IGNORE_WHITESPACE", "ab", "a b"),
        ("NORMALIZE_REPR", "abc", "'abc'"),
        ("ALLOW_BYTES", "'abc'", "b'abc'"),
    ],
)
def test_a_peers_flag_loosens_the_default_dialect(flag, want, got):
    assert not holds(want, got)
    assert holds(want, got, flag)


def test_number_does_not_excuse_a_whole_unit():
    assert not holds("tensor([1., 3.])", "tensor([1., 2.])", "NUMBER")


def test_dots_are_text_without_ellipsis():
    assert not Rules(DIALECTS["docval"]).compare("[1, ...]", "[1, 2]").holds


def test_a_letter_and_its_accent_may_be_one_character_or_two():
    assert holds("'cafe\u0301'", "'caf\xe9'")
    peer = PeerRules(DIALECTS["doctest"])
    assert peer.describe("cafe\u0301", "caf\xe9").endswith(r"cafe\u0301, got caf\xe9")


FRAGMENTS = [
    *"()[]{},:=.'\"#\\ \n-+je019",
    "...",
    "tensor(",
    "dtype=",
    "OrderedDict([",
    "nan",
    "np.int8",
    "1e999",
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join) | st.text(max_size=30)


@given(texts, texts)
def test_any_two_texts_get_a_verdict_and_a_message(want, got):
    assert holds(want, want)
    if not holds(want, got):
        assert "\n" not in rules().describe(want, got)


numbers = st.lists(st.integers(-99_999, 99_999), min_size=1, max_size=12)


def tensor(values, layout="{:.4f}", gap=", "):
    return f"tensor([{gap.join(layout.format(value / 10_000) for value in values)}])"


@given(numbers)
def test_notation_and_layout_never_matter(values):
    assert holds(tensor(values, "{:.4e}", ",\n   "), tensor(values))


@given(numbers, st.data())
def test_one_last_digit_always_matters(values, data):
    changed = list(values)
    changed[data.draw(st.integers(0, len(values) - 1))] += data.draw(st.sampled_from([-1, 1]))
    assert not holds(tensor(changed), tensor(values))


@given(numbers, st.data())
def test_any_stretch_can_be_cut(values, data):
    start = data.draw(st.integers(0, len(values)))
    end = data.draw(st.integers(start, len(values)))
    words = [f"{value / 10_000:.4e}" for value in values]
    assert holds(f"tensor([{', '.join([*words[:start], '...', *words[end:]])}])", tensor(values))


@pytest.mark.parametrize(
    "texts",
    [
        lambda n: ("... 0.0 " * n + "... x ...", "0.00 " * 2 * n),
        lambda n: ("... " + "0.0 " * n + "x ...", "0.00 " * 2 * n),
        lambda n: ("[" * n + "1" + "]" * n, "[" * n + "2" + "]" * n),
        lambda n: ("{1, " * n + "1" + "}" * n, "{1, " * n + "2" + "}" * n),
    ],
)
def test_comparisons_grow_with_the_size_and_not_its_square(texts, monkeypatch):
    size, calls, agree = 5000, [], meaning.agree
    monkeypatch.setattr(meaning, "agree", lambda *pair: calls.append(None) or agree(*pair))
    want, got = texts(size)
    assert not holds(want, got)
    assert len(calls) < 100 * size
    assert len(rules().describe(want, got)) < 300
