"""Sites that sphinx-autoapi builds."""

import pytest
from sphinx_site import Site

pytestmark = pytest.mark.process

MODULE = '''
    """Tools.

    >>> twice(1)
    2
    """

    def twice(x):
        """Double it.

        >>> twice(2)
        5
        """
        return 2 * x

    class Box:
        """A box.

        >>> Box().size()
        0
        """

        def size(self):
            """Its size.

            .. code-block:: python

                assert Box().size() == 0
            """
            return 0

    def _hidden():
        """
        >>> 1 / 0
        """
'''


def test_docstrings_run_with_their_module_and_are_blamed_at_their_own_line(tmp_path):
    site = Site(
        tmp_path / "site",
        """
        sys.path.pop(0)
        extensions += ["autoapi.extension"]
        autoapi_dirs = ["../code/kit"]
        autoapi_options = ["members", "undoc-members", "imported-members"]
        autoapi_keep_files = True
        """,
    )
    site.configure('scope = "all"')
    site.write("code/kit/__init__.py", "from kit.tools import Box\n__all__ = ['Box', 'tools']\n")
    site.write("code/kit/tools.py", MODULE)
    run = site.build()
    assert run.statuses == {
        "kit.tools": "passed",
        "kit.tools.twice": "failed",
        "kit.Box": "passed",
        "kit.Box.size": "passed",
    }, run.output
    assert run.errors == [
        ("output", "code/kit/tools.py", site.line_of("code/kit/tools.py", "twice(2)"))
    ]
    assert len(site.marks("autoapi/kit/tools/index")) == 4
    assert len(site.marks("autoapi/kit/index")) == 2

    site.edit("code/kit/tools.py", "5", "4")
    assert site.build().status == 0
    assert not site.check("docs").examples
