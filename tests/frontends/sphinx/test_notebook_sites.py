"""Sites that myst-nb and nbsphinx build."""

import re
import shutil

import pytest
from notebook_support import code, line_of, markdown, notebook, picture, result, stream
from preview_servers import unavailable
from sphinx_site import Site, warned

pytestmark = pytest.mark.process

CELLS = [
    markdown("# Book\n\n```python\n1 + 1\n```"),
    code("%matplotlib inline\nprint(1, file=open('../runs', 'a'))", picture(), count=1),
    code("%%time\nprint('a')\n1 + 1", stream("a\n"), picture(), result("2"), count=2),
    code("2 * 1", result("3"), count=3),
    code("!echo hello", stream("hello\n"), count=4),
]
MYST = """
    ---
    file_format: mystnb
    kernelspec: {name: python3, display_name: Python 3}
    ---
    # Text

    ```{code-cell} ipython3
    :tags: [remove-cell]
    x = 6
    ```

    ```{code-cell} ipython3
    :tags: [hide-input]
    print(f"the answer is {x * 7}")  # Out: the answer is 42
    ```
"""
#: A mark has no other `div` in it than these.
OURS = re.compile(
    r'<div class="docval-(?:anchor|mark)".*?</div>\n|<link[^>]*docval[^>]*>', re.DOTALL
)


def body(page):
    return " ".join(page[page.index("<section") : page.rindex("</section>")].split())


@pytest.fixture(scope="module", params=["myst_nb", "nbsphinx"])
def built(request, tmp_path_factory):
    if request.param == "nbsphinx" and not shutil.which("pandoc"):
        unavailable("nbsphinx needs pandoc")
    site = Site(
        tmp_path_factory.mktemp(request.param) / "site", f"extensions += [{request.param!r}]"
    )
    site.configure('scope = "all"\nwritable = ["."]')
    site.write("docs/book.ipynb", notebook(*CELLS, joined=request.param == "nbsphinx"))
    if request.param == "myst_nb":
        site.write("docs/text.md", MYST)
    return request.param, site, site.build()


def test_each_cell_is_marked_below_its_outputs(built):
    _, site, run = built
    line = line_of((site.root / "docs/book.ipynb").read_text(), '"2 * 1"')
    assert (run.status, warned(run)) == (1, [("book.ipynb", line)]), run.output
    ran, verified, failed, skipped = site.marks("book")
    assert ran.startswith("Ran") and verified == "Verified by value"
    assert (failed, skipped) == ("Failed", "Skipped: shell commands do not run")
    page = site.page("book")
    assert page.rindex("<img", 0, page.index(">Failed<")) < page.index("Verified by value")
    assert page.index(">Failed<") < page.index("cell 4: documented 3") < page.index("hello")


def test_a_notebook_has_its_effects_once_even_where_it_fails(built):
    assert (built[1].root / "runs").read_text() == "1\n"


def test_the_site_shows_what_it_shows_without_docval(built):
    extension, site, _ = built
    site.conf(f"extensions = [{extension!r}]")
    site.build("-E", out="plain")
    for name in ("book", "text")[: 1 + (extension == "myst_nb")]:
        assert body(OURS.sub("", site.page(name))) == body(site.page(name, "plain"))


def test_a_text_notebook_is_still_executed_by_myst_nb(built):
    extension, site, _ = built
    if extension == "myst_nb":
        assert site.text("text").count("the answer is 42") == 2
        assert site.marks("text") == ["Verified by value"]
