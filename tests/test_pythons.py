"""What differs between versions of Python. `tools/test-versions python` runs this on the newest."""

import pytest

LIBRARY = '''
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fractions import Fraction

def half(x: {annotation}):
    """Halve.

    Args:
        y: Not a parameter.
    """
'''


@pytest.mark.parametrize("method", ["", "forkserver", "spawn"])
def test_an_example_can_start_a_pool(project, method):
    project.write(
        "page.rst",
        f"""
        >>> import multiprocessing
        >>> def double(x):
        ...     return 2 * x
        >>> with multiprocessing.get_context({method or None!r}).Pool(1) as pool:
        ...     print(pool.map(double, [1, 2]))
        [2, 4]
        """,
    )
    run = project.check()
    assert run.statuses == {"page.rst": "passed"}, run.output


def test_an_annotation_may_name_what_only_a_type_checker_imports(project):
    is_lazy = project.python("-c", "import annotationlib").status == 0
    project.configure('scope = "all"')
    project.write("lib.py", LIBRARY.format(annotation="Fraction" if is_lazy else "'Fraction'"))
    assert project.check().errors == [("section", "lib.py", 10)]
