"""Makes `docs/images/marks.png`. Needs the `docs` and `test` extras, and chromium on PATH."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

# `$` stands for the prompt, or docval would take this file for a module with examples.
PAGE = """
Marks
=====

.. testsetup::

   import torch

$ x = torch.tensor([1.0, 2.0], requires_grad=True)
$ x.exp()
tensor([2.7183, 7.3891], grad_fn=<ExpBackward0>)

.. testcode::

   class Double(torch.autograd.Function):
       forward = staticmethod(lambda ctx, x: 2 * x)
       backward = staticmethod(lambda ctx, grad: 2 * grad)

   Double.apply(x).sum().backward()

$ x.grad
tensor([2., 4.])
""".replace("$", ">" * 3)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "conf.py").write_text('extensions = ["docval"]\nhtml_theme = "furo"\n')
        Path(folder, "index.rst").write_text(PAGE)
        subprocess.run([sys.executable, "-m", "sphinx", "-Q", folder, f"{folder}/out"], check=False)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 640, "height": 900}, device_scale_factor=1.25)
        page.goto(f"file://{folder}/out/index.html")
        top = page.locator("div.highlight").first.bounding_box()["y"] - 16
        last = page.locator(".docval-mark").last.bounding_box()
        clip = {"x": 0, "y": top, "width": 640, "height": last["y"] + last["height"] + 16 - top}
        image = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
    palette = image.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE)
    palette.save(Path(__file__).parents[1] / "docs/images/marks.png", optimize=True)


if __name__ == "__main__":
    main()
