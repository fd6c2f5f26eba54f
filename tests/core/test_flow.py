import pytest

from docval.core.flow import downstream, free_names, names_of


@pytest.mark.parametrize(
    ("source", "read", "deferred", "bound"),
    [
        ("x = x + y", "x y", "", "x"),
        ("x = 1\nprint(x)", "print", "", "x"),
        ("for i in rows: total += i", "rows total", "", "i total"),
        ("[v * k for v in values]", "k values", "", ""),
        ("def f(a, b=c):\n    global g\n    g = a + d", "c", "d", "f g"),
        ("class A(B):\n    n = 1\n    m = n + o", "B o __name__", "", "A"),
        ("match p:\n    case [head, *_]: head", "p", "", "head"),
        ("import a.b, c as d\nfrom e import *", "", "", "a d *"),
        ("w.grad", "w .grad", "", ""),
        ("a, b = f(<your data>)", "", "", "a b"),
    ],
)
def test_names(source, read, deferred, bound):
    names = names_of(source)
    assert (names.read, set(names.deferred), names.bound) == tuple(
        set(text.split()) for text in (read, deferred, bound)
    )


def test_changes_in_place():
    names = names_of("a[0].b = 1\n_ = c.add_(1)\nf(out=d)\ne.append(g)\nprint(h)\ni = j.sum()")
    assert (names.changed, names.called, names.passed) == ({"a", "c", "d"}, {"e"}, {"g"})


def test_free_names():
    sources = ["y = model(x)", "print(y, z)", "def f(): return later", "from a import *", "b"]
    assert free_names(sources, {"x"}) == [{"model"}, {"z"}, set(), set(), set()]


def test_a_mark_follows_values_until_they_are_replaced():
    sources = ["import m", "x = m.f()", "y = x", "m.g()", "x = 1", "x", "y"]
    assert downstream(sources, {1: {"m"}}) == {2: 1, 6: 1}
