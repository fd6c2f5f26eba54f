"""A preview as a reviewer sees it in headless Chromium, in furo and pydata-sphinx-theme."""

import json
import re

import browsing
import pytest
from browsing import contrasts, overflow
from PIL import Image
from playwright.sync_api import expect
from preview_servers import ROOT
from sphinx_site import Site

BASE, HEAD = "a" * 40, "b" * 40
PHONE = 390
#: Enough entries to make the menu longer than the screen.
MENU = ["*", *(f"Chapter {number} <self>" for number in range(25)), "docval-report"]
CHECKS = """
    Tensor checks
    =============

    >>> [][0]
    Traceback (most recent call last):
      File "<stdin>", line 1, in <module>
    IndexError: list index out of range
    >>> for n in range(2):
    ...     print(n)
    0
    1

    >>> 1 + 1
    3
    >>> 1  # docval: +SKIP
    1

    >>> 2  # docval: +SKPI
    2
"""
#: Fails when it first runs, and passes when it is run again.
FLAKY = """
    Flaky
    =====

    >>> import os
    >>> seen = os.path.exists({0!r})
    >>> open({0!r}, "w").close()
    >>> print("warm" if seen else "cold")
    warm
"""


def titled(title, text=""):
    return f"{title}\n{'=' * len(title)}\n\n{text}\n"


def write_guide(site, colour, first, second, code):
    paragraphs = [f"Paragraph {number} of the guide." for number in range(90)]
    paragraphs[30] += first
    paragraphs[60] += second
    paragraphs[70] = f".. code-block:: pycon\n\n   >>> {code}"
    paragraphs[80] = ".. image:: picture.png"
    site.write("docs/guide.rst", titled("Guide", "\n\n".join(paragraphs)))
    Image.new("RGB", (60, 40), colour).save(site.root / "docs/picture.png")


@pytest.fixture(scope="module", params=["furo", "pydata_sphinx_theme"])
def address(request, browser, tmp_path_factory):
    """The main site, and in `pr-7/` a pull request that changes it in every way."""
    folder = tmp_path_factory.mktemp("preview")
    copying = re.findall("^copybutton_.*", (ROOT / "conf.py").read_text(), re.MULTILINE)
    (folder / "cache").mkdir()
    site = Site(
        folder / "project",
        f'extensions += ["sphinx_copybutton"]\nhtml_theme = "{request.param}"',
        'html_title = "Site"\ndocval_cache = False',
        *copying,
    )

    def publish(out, *flags):
        report = folder / "report.json"
        run = site.build(out=out, env={"XDG_CACHE_HOME": str(folder / "cache")})
        report.write_text(json.dumps(run.report))
        flags = (*flags, "--report", report, "--to", folder / "www")
        run = site.docval("preview", "publish", f"build/{out}", *flags)
        assert run.status == 0, run.output

    contents = ".. toctree::\n   :glob:\n   :hidden:\n\n   " + "\n   ".join(MENU)
    site.write("docs/index.rst", titled("Home", contents))
    site.write("docs/old.rst", titled("Old"))
    site.write("docs/known.rst", titled("Known", ">>> 2 * 2\n5"))
    assert site.docval("baseline", "docs/known.rst").status == 0
    write_guide(site, "red", " This sentence goes.", "", "total = 1")
    publish("main", "--main", "--commit", BASE)

    (site.root / "docs/old.rst").unlink()
    site.write("docs/checks.rst", CHECKS)
    site.write("docs/flaky.rst", FLAKY.format(str(folder / "cache" / "seen")))
    write_guide(site, "blue", "", " This one comes.", 'total = len("text")  # a comment')
    publish("head", "--pr", 7, "--commit", HEAD, "--merge-base", BASE)
    with browsing.served(folder / "www") as url:
        yield url


@pytest.fixture
def visit(browser, address):
    with browsing.visitor(browser, address) as visit:
        yield lambda name, *arguments, **options: visit(f"pr-7/{name}.html", *arguments, **options)


def link(page, name):
    return page.locator("#docval-preview").get_by_role("link", name=name)


def follow(page, name):
    with page.expect_navigation():
        link(page, name).click()


def is_clear_of_the_banner(locator):
    return locator.evaluate(
        """(element) => element.getBoundingClientRect().bottom
            <= document.getElementById("docval-preview").getBoundingClientRect().top + 1"""
    )


def test_the_banner_the_list_the_menu_the_search_and_a_mark_lead_to_the_report(visit):
    page = visit("checks")
    assert page.locator("a.docval-environment").first.evaluate(
        "(link) => getComputedStyle(link).textDecorationLine === 'underline'"
    )
    assert page.locator("a.reference, a.nav-link", has_text="Example report").count() > 0
    verdict = "2 errors in 1 page, 1 known failure, 1 flaky"
    follow(page, "Changed pages")
    assert page.locator("article").get_by_role("link", name=verdict).is_visible()
    follow(page, verdict)
    assert page.locator("article h1").inner_text() == "Example report"

    page.goto(page.url.replace("docval-report.html", "search.html?q=failures"))
    expect(page.locator("ul.search a[href*='docval-report.html']").first).to_be_visible()


@pytest.mark.parametrize("width", [PHONE, 1400])
def test_the_banner_covers_neither_the_footer_nor_the_focus(visit, width):
    page = visit("guide", width=width)
    page.add_style_tag(content="html { scroll-behavior: auto !important }")
    page.evaluate("scrollTo(0, 10 ** 6)")
    assert is_clear_of_the_banner(page.locator("footer").last) and overflow(page) <= 0

    # A browser does not scroll to what it takes to be in view, here behind the banner.
    target = page.get_by_text("Paragraph 50 ")
    target.evaluate(
        """(element) => {
            scrollBy(0, element.getBoundingClientRect().bottom - innerHeight + 2);
            element.tabIndex = 0;
            element.focus();
        }"""
    )
    assert is_clear_of_the_banner(target)


def test_the_last_entry_of_the_menu_can_be_tapped_on_a_phone(visit):
    page = visit("guide", width=PHONE)
    page.locator("header label[for=__navigation], button.primary-toggle").first.click()
    last = page.locator(".sidebar-tree, dialog[open]").get_by_role("link", name="Example report")
    last.evaluate(
        "(link) => link.closest('.sidebar-scroll, dialog')"
        ".scrollTo({top: 10 ** 6, behavior: 'instant'})"
    )
    last.click(timeout=10_000)
    page.wait_for_url("**/docval-report.html")


def test_the_banner_collapses_for_the_whole_visit_and_without_scripts_is_part_of_the_page(visit):
    page = visit("guide", width=PHONE)
    banner = page.locator("#docval-preview")
    page.get_by_role("button", name="Collapse the preview banner").click()
    page.goto(page.url.replace("guide", "checks"))
    assert banner.bounding_box()["width"] < PHONE / 2
    page.get_by_role("button", name="Expand the preview banner").press("Enter")
    assert link(page, "Changed pages").is_visible()

    banner = visit("guide", java_script_enabled=False).locator("#docval-preview")
    assert "pull request #7" in banner.inner_text() and banner.bounding_box()["y"] < 50


def test_show_changes_opens_at_the_first_change_and_steps_through_all(visit):
    page = visit("guide")
    follow(page, "Show changes")
    expect(page.locator("del.docval-removed").first).to_be_in_viewport()
    assert page.locator("del.docval-removed").first.inner_text() == "This sentence goes."
    for change in (
        page.locator("ins", has_text="This one comes."),
        page.locator("pre ins").first,
        page.locator("ins img"),
        page.locator("del.docval-removed").first,
    ):
        link(page, "Next change").click()
        expect(change).to_be_in_viewport()
    assert page.inner_text("#docval-preview [aria-live]") == "1 of 4"


def test_showing_and_hiding_changes_keeps_the_readers_place(visit):
    page = visit("guide", width=PHONE)
    place = page.get_by_text("Paragraph 45 ")
    place.evaluate("(element) => element.scrollIntoView({block: 'center', behavior: 'instant'})")
    before = place.bounding_box()["y"]
    for name in ("Show changes", "Hide changes", "Show changes"):
        follow(page, name)
        page.wait_for_url(re.compile(r"\.html$"))
        assert place.bounding_box()["y"] == pytest.approx(before, abs=2)
    link(page, "Next change").click()
    assert page.inner_text("#docval-preview [aria-live]") == "2 of 4"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_changes_and_their_list_are_readable_in_the_sites_theme(visit, scheme):
    page = visit("guide.docval-changes", scheme, PHONE)
    code = [f"pre ins >> nth={n}" for n in range(page.locator("pre ins").count())]
    ratios = contrasts(page, [*code, "p ins", "p del"])
    assert len(code) > 3 and min(ratios.values()) >= 4.5, ratios

    background = "getComputedStyle(document.body).backgroundColor"
    themed = page.evaluate(background)
    follow(page, "Changed pages")
    assert (page.title(), page.evaluate(background)) == ("Changed pages", themed)
    assert overflow(page) <= 0


def test_added_changed_and_removed_pages_are_listed_and_open(visit):
    page = visit("docval-changes")
    for heading, titles in [
        ("Changed", ["Guide"]),
        ("Added", ["Tensor checks", "Flaky"]),
        ("Removed", ["Old"]),
    ]:
        links = page.locator(f"article h2:text-is('{heading}') + ul li > a:first-child")
        assert links.all_inner_texts() == titles
        links.first.click()
        expect(page.locator("article h1")).to_contain_text(titles[0])
        assert ("/pr-7/" in page.url) == (heading != "Removed")
        page.go_back()


def test_a_flaky_and_a_known_failure_are_marked_and_the_report_agrees_with_itself(visit):
    page = visit("flaky")
    assert page.locator(".docval-verdict").inner_text().startswith("△Flaky")
    page.goto(page.url.replace("flaky", "known"))
    assert page.locator(".docval-verdict").inner_text() == "✗Known failure"

    follow(page, "errors in 1 page")
    assert page.url.endswith("#failures-and-skips")
    assert page.locator(".docval-tallies .docval-verdict").all_inner_texts() == [
        "✗1 example failed",
        "✗1 example failed as known",
        "△1 example flaky",
        "•1 example ran with no output to check",
    ]
    labels = page.locator(".docval-filters label").all_inner_texts()
    assert list(map(str.strip, labels)) == ["Failed (1)", "Known failure (1)", "Flaky (1)"]
    [failed] = page.locator(".docval-entry", has_text="checks.rst").all()
    assert re.findall(r"rst:(\d+)", failed.inner_text()) == ["13", "18", "15"]
    assert re.findall(r"(Error|Skipped):", failed.inner_text()) == ["Error", "Error", "Skipped"]
    page.get_by_label("Filter by text").fill("tensor directive")
    assert page.locator(".docval-entry:visible").all_inner_texts() == [failed.inner_text()]


def test_the_copy_button_shows_under_keyboard_focus_and_copies_no_traceback(visit):
    page = visit("checks")
    button = page.locator("button.copybtn").first
    page.keyboard.press("Tab")
    button.focus()
    expect(button).to_have_css("opacity", "1")
    page.keyboard.press("Enter")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.strip() == "[][0]\nfor n in range(2):\n    print(n)"
