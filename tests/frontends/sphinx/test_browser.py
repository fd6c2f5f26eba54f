"""The built pages in headless Chromium, in three themes."""

import functools
import http.server
import io
import os
import shutil
import threading

import pytest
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
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        program = None
    if program is None:
        required = os.environ.get("DOCVAL_TEST_REQUIRE_TOOLS") == "1"
        (pytest.fail if required else pytest.skip)("needs playwright, and chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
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
        "docs/index.rst", "Home\n====\n\n.. toctree::\n\n   marks\n   md\n   gallery/index\n"
    )
    site.write("docs/marks.rst", PAGE)
    site.write("docs/md.md", MARKDOWN)
    site.script("plot_graph", SCRIPT)
    for theme in THEMES:
        run = site.build(f"-Dhtml_theme={theme}", out=theme)
        assert (run.status, len(run.errors)) == (1, 2), run.output

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=site.root / "build")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def visit(browser, address):
    """Opens a page. A request to another host, or a dialog, fails the test."""
    contexts, faults = [], []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def visit(path, scheme="light", width=1100):
        viewport = {"width": width, "height": 800}
        contexts.append(browser.new_context(color_scheme=scheme, viewport=viewport))
        contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        contexts[-1].route(lambda url: not url.startswith(address), refuse)
        page = contexts[-1].new_page()
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(f"{address}/{path}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


def luminance(colour):
    shares = [value / 255 for value in colour]
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrasts(page, selectors):
    """WCAG's contrast ratio of each first match: its colour against the pixels around its text."""
    shot = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    measure = """(element) => {
        const paint = document.createElement("canvas").getContext("2d");
        const style = getComputedStyle(element);
        paint.fillStyle = element instanceof SVGElement ? style.fill : style.color;
        paint.fillRect(0, 0, 1, 1);
        const box = element.getBoundingClientRect();
        const ink = [...paint.getImageData(0, 0, 1, 1).data];
        return [ink, [box.left, box.top, box.right, box.bottom]];
    }"""
    ratios = {}
    for selector in selectors:
        (*ink, alpha), box = page.locator(selector).first.evaluate(measure)
        _, paper = max(shot.crop([round(edge) for edge in box]).getcolors(10**6))
        seen = [(i * alpha + p * (255 - alpha)) / 255 for i, p in zip(ink, paper, strict=True)]
        dark, light = sorted(map(luminance, (seen, paper)))
        ratios[selector] = (light + 0.05) / (dark + 0.05)
    return ratios


def overflow(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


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
    assert overflow(page) <= 0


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
    page.get_by_label("Failed").uncheck()
    assert "a_package_that_nobody_has" in entries.inner_text()
    page.get_by_label("Failed").check()
    page.get_by_label("Filter by text").fill("no such words")
    assert entries.count() == 0
    page.get_by_label("Filter by text").fill("MARKS shape")
    assert page.locator("#slowest-examples .docval-volatile tbody a").count() == 3

    entries.locator(".docval-why a").first.click()
    page.wait_for_url("**/marks.html#docval-*")
    assert "torch.arange" in page.locator(":target + div").inner_text()
