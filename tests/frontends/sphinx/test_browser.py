"""The built pages in headless Chromium, in three themes."""

import browsing
import pytest
from browsing import contrasts, hidden_width, overflow
from PIL import Image
from sphinx_site import GALLERY, Site

THEMES = ("furo", "pydata_sphinx_theme", "alabaster")
MARKUP = "<img src=x onerror=alert(1)></pre>"
PAGE = f"""
    Marks
    =====

    >>> import torch
    >>> x = torch.tensor([1.0, 2.0], requires_grad=True)  # docval: +ELLIPSIS
    >>> x * 2
    tensor([2., 4.], grad_fn=<MulBackward0>)

    Random values are checked by their structure.

    >>> torch.rand(2)
    tensor([0.4963, 0.7682])

    .. testcode::

       class Square(torch.autograd.Function):
           @staticmethod
           def forward(ctx, x):
               ctx.save_for_backward(x)
               return x * x

           @staticmethod
           def backward(ctx, grad):
               return 2 * ctx.saved_tensors[0] * grad

       loss = (Square.apply(x) * x.exp()).sum()

    .. autograd-graph:: loss

    >>> torch.ones(1)  # docval: +REQUIRES(module:a_package_that_nobody_has)
    tensor([1.])

    .. code-block:: pycon
       :caption: A stale output

       >>> torch.arange(30).reshape(2, 15) * 1000
       tensor([[0, 1], [2, 3]])

    >>> print("{MARKUP}")
    text
"""
MARKDOWN = """
    # Markdown

    ```pycon
    >>> import torch
    >>> y = torch.ones(2, requires_grad=True).sin()
    ```

    ```{autograd-graph} y
    ```
"""
NOTE = """
    A wrong derivative
    ==================

    >>> import torch
    >>> class Cube(torch.autograd.Function):  # docval: +NOTE(gradient)
    ...     @staticmethod
    ...     def forward(ctx, weights):
    ...         ctx.save_for_backward(weights)
    ...         return weights**3
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return 3 * ctx.saved_tensors[0] * grad
    >>> y = Cube.apply(torch.tensor([-0.123456, 2.34567], requires_grad=True))
"""
SCRIPT = """
    import torch

    z = torch.ones(3, requires_grad=True).cos().sum()
    print(z.shape)
    # Out: torch.Size([])

    # %%
    # .. autograd-graph:: z
"""


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    site = Site(
        tmp_path_factory.mktemp("themes") / "project",
        GALLERY,
        """
        extensions += ["myst_parser", "sphinx_copybutton"]
        html_title = "Site"  # A long title is wider than a phone in pydata-sphinx-theme.
        sphinx_gallery_conf.update(image_scrapers=(), reset_modules=())
        """,
    )
    site.write(
        "docs/index.rst",
        "Home\n====\n\n.. toctree::\n\n   marks\n   md\n   note\n   gallery/index\n",
    )
    site.write("docs/marks.rst", PAGE)
    site.write("docs/md.md", MARKDOWN)
    site.write("docs/note.rst", NOTE)
    site.script("plot_graph", SCRIPT)
    site.script("plot_none", "print(1)\n")
    for theme in THEMES:
        run = site.build(f"-Dhtml_theme={theme}", out=theme)
        assert (run.status, len(run.errors)) == (1, 2), run.output
        assert "Fontconfig" not in run.output

    return site


@pytest.fixture(scope="module")
def address(site):
    with browsing.served(site.root / "build") as url:
        yield url


@pytest.fixture
def visit(browser, address):
    with browsing.visitor(browser, address) as visit:
        yield visit


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("theme", THEMES)
def test_marks_and_the_report_are_readable_on_a_phone(visit, theme, scheme):
    page = visit(f"{theme}/marks.html", scheme, width=375)
    parts = [
        "verified",
        "skipped",
        "failed",
        "environment",
        "message",
        "place",
        "got",
        "documented",
    ]
    ratios = contrasts(page, [*(f".docval-{part}" for part in parts), ".docval-graph text"])
    assert min(ratios.values()) >= 4.5, ratios
    assert overflow(page) <= 0

    page = visit(f"{theme}/docval-report.html", scheme, width=375)
    ratios = contrasts(page, [".docval-failed", ".docval-why", ".docval-table td:nth-child(2)"])
    assert min(ratios.values()) >= 4.5, ratios
    assert overflow(page) <= 0 and hidden_width(page.locator(".docval-table")) == 0


@pytest.mark.parametrize("theme", THEMES)
def test_the_table_of_a_wrong_gradient_fits_a_phone(visit, theme):
    table = visit(f"{theme}/note.html", width=375).locator(".docval-derivatives")
    assert table.locator("th").all_inner_texts() == ["element", "value", "analytic", "numeric"]
    name, value, analytic, numeric = table.locator("tbody tr").last.locator("td").all_inner_texts()
    assert name.startswith("weights[") and hidden_width(table) == 0
    assert float(analytic) == pytest.approx(3 * float(value), rel=1e-3)
    assert float(numeric) == pytest.approx(3 * float(value) ** 2, rel=1e-3)


def test_a_page_with_no_figure_has_its_graph_as_the_thumbnail(site):
    def pixels(name):
        file = site.root / f"build/furo/_images/sphx_glr_plot_{name}_thumb.png"
        return Image.open(file).convert("RGB")

    assert pixels("graph") != pixels("none") and pixels("graph").convert("L").getextrema()[0] < 99


def test_each_verdict_has_words_and_a_sign(visit):
    page = visit("furo/marks.html")
    value, structure, gradient, skipped, *failed = page.locator(".docval-verdict").all_inner_texts()
    assert (value, structure) == ("✓Verified by value", "✓Verified by structure")
    assert gradient.startswith("✓") and "gradient checked" in gradient
    assert skipped.startswith("○Skipped") and "a_package_that_nobody_has" in skipped
    assert failed == ["✗Failed"] * 2
    assert page.locator(".docval-environment").first.inner_text().startswith("torch 2.")


def test_output_stays_text(visit):
    page = visit("furo/marks.html")
    assert MARKUP in page.locator(".docval-got").last.inner_text()
    assert page.locator(".docval-mark img").count() == 0


@pytest.mark.parametrize(
    ("name", "shown"),
    [("marks", "SquareBackward"), ("md", "SinBackward"), ("gallery/plot_graph", "CosBackward")],
)
def test_graphs_are_drawn_from_rest_myst_and_gallery_text(visit, name, shown):
    graph = visit(f"furo/{name}.html").locator(".docval-graph svg")
    assert shown in graph.text_content()
    assert graph.bounding_box()["height"] > 50


@pytest.mark.parametrize("theme", THEMES)
def test_copying_a_block_copies_only_its_code(visit, theme):
    page = visit(f"{theme}/marks.html")
    block = page.locator("div.highlight").first
    block.hover()
    block.locator("button.copybtn").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith(">>> import torch") and copied.endswith("grad_fn=<MulBackward0>)")
    assert "docval" not in copied

    page.evaluate(
        """() => {
            const range = document.createRange();
            range.setStartBefore(document.querySelector("div.highlight pre"));
            range.setEndAfter(document.querySelector(".docval-mark"));
            getSelection().removeAllRanges();
            getSelection().addRange(range);
        }"""
    )
    page.keyboard.press("ControlOrMeta+C")
    selected = page.evaluate("navigator.clipboard.readText()")
    assert selected.startswith("import torch") and "Verified" not in selected


def test_the_report_filters_and_links_to_the_block(visit):
    page = visit("furo/marks.html")
    page.locator("a.docval-environment").first.click()
    page.wait_for_url("**/docval-report.html")
    entries = page.locator(".docval-entry:visible")
    assert entries.count() == 2
    assert "a_package_that_nobody_has" in entries.first.inner_text()
    page.get_by_label("Failed").uncheck()
    assert "Note: Cube: its backward gives a wrong derivative" in entries.inner_text()
    page.get_by_label("Failed").check()
    for words, shown in [
        ("no such words", []),
        ("a wrong DERIVATIVE", ["noted"]),
        ("[gradient]", ["noted"]),
        ("MARKS output shape", ["failed"]),
    ]:
        page.get_by_label("Filter by text").fill(words)
        assert entries.evaluate_all("all => all.map((each) => each.dataset.status)") == shown
    assert page.locator("#slowest-examples .docval-volatile tbody a").count() == 5

    entries.locator(".docval-why", has_text="shape").locator("a").click()
    page.wait_for_url("**/marks.html#docval-*")
    assert "torch.arange" in page.locator(":target + div").inner_text()
