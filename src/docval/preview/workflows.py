"""The CI files that `docval init --ci` writes."""

from __future__ import annotations

import json
import re
import shlex
from importlib import metadata, resources
from typing import Literal
from urllib.parse import urlsplit

_TEMPLATES = {
    "github": {
        ".github/workflows/docs.yml": "github-docs.yml",
        ".github/workflows/docs-preview.yml": "github-preview.yml",
        ".github/workflows/docs-sweep.yml": "github-sweep.yml",
    },
    "gitlab": {".gitlab/docval.yml": "gitlab.yml"},
}
_PAGES_BRANCH = {"github": "gh-pages", "gitlab": "docs-site"}
_WAIT = {"github": " --wait 240", "gitlab": ""}
_SOURCE_VARIABLE = '"${DOCVAL_SOURCE:?set this CI variable to the git URL of docval}"'


def files(
    forge: Literal["github", "gitlab"],
    *,
    docs: str = "docs",
    install: str = "pip install -e .",
    branch: str = "main",
    python: str = "3.12",
    site: str | None = None,
    build: str | None = None,
    doctest: str | None = None,
    source: str | None = None,
    hosted_at: str | None = None,
) -> dict[str, str]:
    """The text of each file, by its path in the repository.

    `docs` is the folder of `conf.py`, and `install` the command that installs the project and
    what its docs need. `build` is a command that passes `$SPHINXOPTS` on and writes the folder
    `site`; where it is given, it does its own set-up. `doctest` is a further command that checks
    the examples alone. `source` is what pip installs as docval in the job that publishes.
    `hosted_at` is the address of the previews, where another service hosts the docs.
    """
    site = site or f"{docs}/_build/html".removeprefix("./")
    source = source or installed_source()
    install_docval = f"pip install {shlex.quote(source) if source else _SOURCE_VARIABLE}"
    sphinx = f"sphinx-build -b html {shlex.quote(docs)} {shlex.quote(site)}"
    values = {
        "branch": json.dumps(branch),
        "python": python,
        "site": json.dumps(site),
        "site_word": shlex.quote(site),
        "install_docval": install_docval,
        "source_variable": "" if source else "${{ vars.DOCVAL_SOURCE }}",
        "install_project": None if build else f"{install_docval} && {install}",
        "build": build or f'read -ra options <<< "$SPHINXOPTS" && {sphinx} "${{options[@]}}"',
        "doctest": doctest,
        "install_for_compare": install_docval if build else None,
        "store": "docval-data" if hosted_at else _PAGES_BRANCH[forge],
        "hosting": f" --hosted-at {shlex.quote(hosted_at)}" if hosted_at else _WAIT[forge],
        # It marks what only serves previews of our own.
        "if_hosting": None if hosted_at else "",
    }
    folder = resources.files("docval.preview") / "templates"
    return {
        path: _fill((folder / template).read_text("utf-8"), values)
        for path, template in _TEMPLATES[forge].items()
        if not (hosted_at and "sweep" in path)
    }


def next_steps(forge: Literal["github", "gitlab"], hosted_at: str | None = None) -> list[str]:
    """What the user must still do by hand."""
    steps = {
        "github": ["Set GitHub Pages to deploy from the branch gh-pages, after the first run."],
        "gitlab": [
            "Add `include: .gitlab/docval.yml` to .gitlab-ci.yml.",
            "Check that each of your jobs with `rules` or `only`, and your own `workflow: rules`, "
            "allow merge request pipelines: those now decide whether a request can merge.",
            "Add a CI variable DOCVAL_TOKEN that is masked, not protected, and scoped to the "
            "environment docs-preview: an access token with the scopes api and write_repository.",
            "Add a daily pipeline schedule, which removes the previews of closed merge requests.",
        ],
    }[forge]
    if hosted_at:  # The last step is about previews of our own.
        steps[-1] = (
            "On Read the Docs, which keeps hosting the docs, turn on the builds of pull requests. "
            f"The comment links to {hosted_at}: correct `--hosted-at` if yours are elsewhere."
        )
    if installed_source() is None:
        steps.append("Set the CI variable DOCVAL_SOURCE to docval's git URL: git+URL@COMMIT.")
    return steps


def installed_source() -> str | None:
    """The git URL and commit that this docval was installed from, if it was."""
    try:
        origin = json.loads(
            metadata.distribution("sphinx-docval").read_text("direct_url.json") or ""
        )
        url, commit = urlsplit(origin["url"]), origin["vcs_info"]["commit_id"]
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return None
    if url.scheme != "https":
        return None
    return f"git+https://{url.netloc.rpartition('@')[2]}{url.path}@{commit}"


def _fill(template: str, values: dict[str, str | None]) -> str:
    """Replace each `<<name>>`. A paragraph that names a value of None is left out."""
    field = re.compile(r"<<(\w+)>>")
    if not values["source_variable"]:
        template = re.sub(r" +env:\n.*<<source_variable>>\n", "", template)
    if values["if_hosting"] is None:
        template = re.sub(r" +pages: write.*\n", "", template)
    paragraphs = [
        field.sub(lambda match: values[match[1]] or "", paragraph)
        for paragraph in template.split("\n\n")
        if all(values[name] is not None for name in field.findall(paragraph))
    ]
    return "\n\n".join(paragraphs).rstrip("\n") + "\n"
