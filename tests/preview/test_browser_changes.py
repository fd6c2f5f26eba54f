"""Edited code, figures and values in a preview, in headless Chromium."""

import json
import re

import browsing
import pytest
from browsing import contrasts, overflow
from playwright.sync_api import expect
from preview_servers import ROOT
from preview_support import docval
from sphinx_site import GALLERY, Site

PHONE = 375
GUIDE = """
    Guide
    =====

    >>> import torch, lib
    >>> lr = 10
    >>> gone = 1
    >>> total = sum(range(0))

    This paragraph goes.

    Blurring
    --------

    >>> image = torch.ones(1, 3, 32, 32, requires_grad=True)
    >>> kernel = lib.kernel(5)
    >>> blurred_and_scaled = image.cumsum(-1) * kernel[0]

    .. code-block:: text

       ```pycon
       >>> 1
       1
       ```

    .. code-block:: python

       print(not_run)
"""
SCRIPT = """
    import matplotlib.pyplot as plt
    import torch
    import lib

    plt.plot(lib.kernel(41))
    loss = torch.ones(1, requires_grad=True).sum()

    # %%
    # The graph:
    #
    # .. autograd-graph:: loss
"""
LIBRARY = """
    import torch

    def gaussian(x):
        return torch.exp(-(x**2) / 2)

    def kernel(size):
        return gaussian(torch.arange(size) - size // 2)
"""


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    """In `www`, a pull request that widens a kernel and edits a block. It has the manual's Copy."""
    copying = (ROOT / "conf.py").read_text().partition("# Where a block has prompts")[2]
    site = Site(
        tmp_path_factory.mktemp("changes") / "project",
        GALLERY,
        'extensions += ["sphinx_copybutton"]\nhtml_theme = "furo"\nhtml_title = "Site"',
        f"#{copying}",
    )

    def publish(*flags):
        run = site.build()
        assert run.status == 0, run.output
        (site.root / "report.json").write_text(json.dumps(run.report))
        files = "--report", site.root / "report.json", "--to", site.root / "www"
        return docval("preview", "publish", site.root / "build/html", *files, *flags)

    site.write("docs/index.rst", "Home\n====\n\n.. toctree::\n   :hidden:\n\n   guide\n")
    site.edit("docs/index.rst", "guide\n", "guide\n   gallery/index\n   docval-report\n")
    site.write("docs/guide.rst", GUIDE)
    site.write("lib/lib.py", LIBRARY)
    site.script("plot_kernel", SCRIPT)
    publish("--main", "--commit", "a" * 40)
    site.edit("lib/lib.py", "2) / 2)", "2) / 800)")
    site.edit("docs/guide.rst", "10\n>>> gone = 1", "20")
    site.edit("docs/guide.rst", "(0))\n\nThis paragraph goes.", "(1))")
    publish("--pr", 7, "--commit", "b" * 40, "--merge-base", "a" * 40)
    return site


@pytest.fixture
def visit(browser, site):
    with browsing.served(site.root / "www") as url, browsing.visitor(browser, url) as visit:
        yield lambda name, *arguments, **options: visit(f"pr-7/{name}.html", *arguments, **options)


def copied(page, number):
    page.locator("button.copybtn").nth(number).click()
    return page.evaluate("navigator.clipboard.readText()").strip()


def test_edited_code_keeps_its_lines_and_copy_gives_the_new_code(visit):
    page = visit("guide.docval-changes")
    block = page.locator("pre").first
    shown = [">>> lr = 1020", ">>> gone = 1", ">>> total = sum(range(01))"]
    assert block.inner_text().splitlines()[1:] == shown
    assert copied(page, 0) == "import torch, lib\nlr = 20\ntotal = sum(range(1))"
    expect(block.locator("del")).to_have_text(["10", ">>> gone = 1", "0"])
    paragraph = page.get_by_text("This paragraph goes.").bounding_box()
    mark = page.locator(".docval-mark").first.bounding_box()
    assert paragraph["y"] >= mark["y"] + mark["height"]
    assert copied(page, 2) == "```pycon\n>>> 1\n1\n```"


@pytest.mark.parametrize(("system", "button"), [("light", "dark"), ("dark", "light")])
def test_marked_text_follows_the_themes_button(visit, system, button):
    colour = "getComputedStyle(document.querySelector('pre ins')).backgroundColor"
    page = visit("guide.docval-changes", system)
    page.evaluate(f"document.body.dataset.theme = '{button}'")
    assert page.evaluate(colour) == visit("guide.docval-changes", button).evaluate(colour)
    assert page.evaluate(colour) != visit("guide.docval-changes", system).evaluate(colour)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_values_open_by_keyboard_fit_a_phone_and_are_not_copied(visit, scheme):
    page = visit("guide", scheme, PHONE)
    [values] = page.locator(".docval-values").all()
    expect(values.locator("table")).to_be_hidden()
    values.locator("summary").press("Enter")
    assert [row.split("\t") for row in values.locator("tbody tr").all_inner_texts()] == [
        ["image", "(1, 3, 32, 32)", "float32", "None"],
        ["kernel", "(5,)", "float32", "None"],
        ["blurred_and_scaled", "(1, 3, 32, 32)", "float32", "MulBackward0"],
    ]
    assert overflow(page) <= 0 and browsing.hidden_width(values.locator(".docval-table")) <= 0
    assert min(contrasts(page, [".docval-values td", ".docval-values summary"]).values()) >= 4.5
    page.keyboard.press("Control+a")
    selected = page.evaluate("getSelection().toString()")
    assert "cumsum" in selected and "float32" not in selected + copied(page, 1)


@pytest.mark.parametrize("width", [PHONE, 1300])
def test_a_changed_figure_stands_beside_the_old_one(visit, width):
    page = visit("gallery/plot_kernel.docval-changes", width=width)
    old, new = page.locator("del > img"), page.locator("ins > img")
    assert old.evaluate("(image) => image.naturalWidth") == 640
    left, right = old.bounding_box(), new.bounding_box()
    assert left["width"] == pytest.approx(right["width"], abs=1) and overflow(page) <= 0
    assert left["y" if width > PHONE else "x"] == right["y" if width > PHONE else "x"]
    assert old.screenshot() != new.screenshot()


def test_the_list_leads_to_the_changed_results_and_to_the_report(visit):
    page = visit("guide")
    page.get_by_role("link", name="Changed results (2)").click()
    thumbnails = page.locator("h2:text-is('Changed only in a thumbnail') + ul small")
    assert thumbnails.all_inner_texts() == ["gallery/index.html"]
    results = page.locator("#changed-results")
    assert "- lr: int: 10\n+ lr: int: 20" in results.inner_text()
    assert "calls the edited gaussian." in results.inner_text()
    results.get_by_role("link", name="plot_kernel.py:9").click()
    assert re.search(r"gallery/plot_kernel.html#docval-", page.url)
    page.go_back()
    page.locator(".sidebar-tree").get_by_role("link", name="Example report").click()
    page.locator(".docval-blocks summary").first.click()
    page.locator(".docval-blocks a").first.click()
    expect(page.locator("article h1")).to_contain_text("Guide")


def test_a_gallerys_notebook_has_no_directive(site):
    notebook = (site.root / "docs/gallery/plot_kernel.ipynb").read_text()
    assert "The graph:" in notebook and "autograd-graph" not in notebook
