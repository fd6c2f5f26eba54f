"""`fix` mends a default, a name, a shape or an import that has one right answer, and no other."""

BEFORE = '''
import numpy

def pool(x, state, eps=1e-8, mode="mean"):
    """Average over time.

    Args:
        x: of shape (batch, time, channels).
        s (dict): the state s.
        eps: 1e-5 is too much for some.
            Default: ``1e-5``.
        mode: how. (default: "sum")

    Returns:
        An array of shape (batch, time).

    >>> from pkg.old import pool
    >>> pool(numpy.ones((2, 5, 3)), {}).size
    7
    """
    return x.mean(1)

def square(x, low, high):
    """Each of these has several answers.

    Args:
        x: of shape (N, M).
        bound: either.

    Returns:
        An array of shape (N, M).

    >>> from pkg.old import twice
    >>> y = square(numpy.ones((3, 3)), 0, 1)
    """
    return x[0]

def twice(): ...
'''


def test_what_has_one_answer_is_mended_and_no_other_byte_changes(project):
    project.configure('scope = "all"')
    project.write("pkg/__init__.py", "from pkg.ops import pool")
    project.write("pkg/old.py", "")
    project.write("pkg/other.py", "def twice(): ...")
    file = project.write("pkg/ops.py", "")
    file.write_bytes(BEFORE.replace("\n", "\r\n").encode())
    expected = BEFORE
    for old, new in [
        (" s (dict)", " state (dict)"),
        ("``1e-5``", "``1e-8``"),
        ('"sum"', '"mean"'),
        ("from pkg.old import pool", "from pkg import pool"),
        ("shape (batch, time).", "shape (batch, channels)."),
        ("    7\n", "    6\n"),
    ]:
        expected = expected.replace(old, new)
    # The outputs after an import that failed are compared in the next run.
    runs = [project.docval("fix", "pkg") for _ in range(2)]
    assert file.read_bytes().decode() == expected.replace("\n", "\r\n"), runs
    assert runs[1].status == 1
    assert "it has no one right text: square takes no parameter 'bound'" in runs[1].output
