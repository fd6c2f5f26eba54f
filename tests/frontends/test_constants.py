"""Constants that a check overrides, so that a tutorial trains for less long."""

import ast

import pytest
from notebook_support import code, notebook, stream
from sphinx_site import GALLERY, Site

from docval.core.config import Settings, override
from docval.core.constants import constants_in, substituted
from docval.core.model import UsageError

PAGE = """
    ```pycon
    >>> import time
    >>> epochs = 100_000
    >>> losses = []
    >>> view = [losses]
    >>> for epoch in range(epochs):
    ...     time.sleep(0.01)
    ...     view[0].append(1 / (epoch + 1))
    ...     print("loss", losses[-1])
    {label} 0.75
    {label} 0.5
    {label} 0.25
    >>> losses[-1]
    0.00001
    >>> assert losses[-1] < 0.001
    >>> 1 + 1
    {sum}
    ```
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("n: int = 10**3", "n: int = 2"),
        ("a, n = (1, 9)", "a, n = (1, 2)"),
        ("if a:\n    n = a.n", "if a:\n    n = 2"),
        ("fit(n=9, m=9)", "fit(n=2, m=9)"),
        ("def f(a, n=9):\n    n = n + 1", "def f(a, n=2):\n    n = n + 1"),
        ("fit(n=n)\na.n = 9", "fit(n=n)\na.n = 9"),
    ],
)
def test_where_a_constant_is_set(source, expected):
    constants = constants_in(source, {"n": 2})
    assert bool(constants) == (source != expected)
    assert ast.unparse(substituted(ast.parse(source), constants)) == expected


@pytest.mark.parametrize("table", [{"a b": 1}, {"a": object()}, 3])
def test_a_wrong_table_is_refused(tmp_path, table):
    with pytest.raises(UsageError, match="constants"):
        override(Settings(tmp_path), {"constants": table})


@pytest.mark.process
def test_only_the_claims_that_depend_on_it_are_checked_by_structure(project):
    project.configure(
        'scope = "all"\n[[tool.docval.overrides]]\npaths = ["docs"]\nconstants = { epochs = 2 }'
    )
    project.write("docs/right.md", PAGE.format(label="loss", sum=2))
    project.write("docs/wrong.md", PAGE.format(label="cost", sum=3))
    tagged = code("epochs = 9\nbefore = epochs", tags=["parameters"])
    cells = [
        tagged,
        code("if (before, epochs) != (9, 2): 1 / 0"),
        code("print(epochs)", stream("9")),
    ]
    project.write("docs/papermill.ipynb", notebook(*cells))
    mocked = code("name = 'a'") | {"metadata": {"nbmake": {"mock": {"name": "b"}}}}
    project.write("nbmake.ipynb", notebook(mocked, code("{'b': 1}[name];")))
    run = project.check(".")
    assert run.errors == [("output", "docs/wrong.md", 6), ("output", "docs/wrong.md", 16)], (
        run.output
    )
    right = run.examples["docs/right.md"]
    assert (right["claims"]["by_value"], right["claims"]["by_structure"]) == (1, 2)
    assert not right["claims"]["unchecked"]
    assert "`epochs = 2`" in right["reason"]
    assert run.examples["docs/papermill.ipynb"]["claims"]["by_structure"] == 1

    project.docval("fix", "docs/wrong.md")
    assert "0.00001" in (project.root / "docs/wrong.md").read_text()
    assert "cost 0.75" in (project.root / "docs/wrong.md").read_text()


@pytest.mark.process
def test_a_gallery_page_says_what_is_not_the_real_output(tmp_path):
    site = Site(tmp_path / "site", GALLERY, "docval_constants = {'epochs': 2}")
    site.script(
        "plot_train",
        """
        epochs = 100
        print(epochs)  # Out: 100
        # %%
        # Then:
        data = __import__("a_b").load("*x*")  # docval: +SKIP(needs `data`)
        """,
    )
    run = site.build("-W")
    assert run.status == 0, run.output
    text = site.text("gallery/plot_train")
    assert "This output is from a run with epochs = 2" in text
    assert "Not run for this page: data = __import__(" in text and "*x*" in text
    assert "with `epochs = 2`" in site.marks("gallery/plot_train")[0]
