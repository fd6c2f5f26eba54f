"""Sphinx settings for docval's manual. The pages are in `docs/`, the gallery's in `examples/`."""

import sys
from pathlib import Path

from docval import __version__

sys.path.insert(0, str(Path(__file__).parent / "docs" / "sample"))

project = "docval"
release = __version__

extensions = [
    "docval",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
docval_library_functions = ["clipping.*"]
trim_doctest_flags = False  # These pages teach the `# docval:` comments, so they must show them.

# Paths are relative to docs/.
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "within_subsection_order": "FileNameSortKey",
    "remove_config_comments": True,
    "download_all_examples": False,
    "write_computation_times": False,  # Its page loads scripts from other hosts.
}

html_theme = "furo"
html_title = "docval"
html_show_copyright = False
# Where a block has prompts, copy those lines alone. No class marks all parts of a traceback.
copybutton_prompt_text = r"(?:>>>|\.\.\.|\$)(?: |$)"
copybutton_prompt_is_regexp = True
copybutton_line_continuation_character = "\\"


def setup(app):
    # A block that starts otherwise is a file, such as a page with prompts, and is copied whole.
    script = r"""
        addEventListener("click", (event) => {
            const target = event.target.closest("button.copybtn")?.dataset.clipboardTarget;
            const text = target && document.querySelector(target).textContent;
            if (!text || /^(>>>|\$) /.test(text)) return;
            const copyWhole = (copy) => {
                copy.clipboardData.setData("text/plain", text);
                copy.preventDefault();
            };
            addEventListener("copy", copyWhole, { once: true });
        }, true);
    """
    app.add_js_file(None, body=script)
