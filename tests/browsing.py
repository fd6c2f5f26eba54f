"""Headless Chromium on folders that are served on loopback."""

import contextlib
import functools
import http.server
import io
import shutil
import threading

from PIL import Image
from preview_servers import unavailable

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()


@contextlib.contextmanager
def served(folder):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def visitor(browser, address):
    """Opens pages. A request to another host, a dialog or an error in a script fails the test."""
    contexts, faults = [], []

    def visit(path, scheme="light", width=1100, **options):
        viewport = {"width": width, "height": 720}
        contexts.append(browser.new_context(color_scheme=scheme, viewport=viewport, **options))
        contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        page = contexts[-1].new_page()
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", lambda error: faults.append(error))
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
        return [ink, [box.left, box.top + scrollY, box.right, box.bottom + scrollY]];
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


def hidden_width(locator):
    """The most pixels that any match hides to its right, and shows only when scrolled."""
    widths = locator.evaluate_all("all => all.map((each) => each.scrollWidth - each.clientWidth)")
    return max(widths)
