"""The manual names everything that users can set, and its wrong examples fail as it says."""

import re
import textwrap
from pathlib import Path

import pytest
from support import Project

from docval.core import config
from docval.frontends.cli import check, main

DOCS = Path(__file__).parents[1] / "docs"
README = DOCS.parent / "README.md"
#: A `text` block, which no build runs, and under it the error that it is said to give.
WRONG = re.compile(
    r"^( *)```text\n((?:(?!\1```).*\n)+)\1```\n\n\1```console\n\1error: (.*)\n", re.MULTILINE
)
WRONG_EXAMPLES = {
    f"{page.stem}_{number}": (textwrap.dedent(code), said)
    for page in (README, *sorted(DOCS.glob("*.md")))
    for number, (_, code, said) in enumerate(WRONG.findall(page.read_text()), 1)
}


def test_the_settings_page_lists_exactly_the_settings():
    cells = re.findall(r"^\| (`.*?) \|", (DOCS / "settings.md").read_text(), re.MULTILINE)
    listed = {name.replace("-", "_") for cell in cells for name in re.findall("`(.*?)`", cell)}
    assert listed == set(config.PARSERS)


def test_the_commands_page_names_every_command_and_flag_of_check():
    page = (DOCS / "commands.md").read_text()
    assert [name for name in main.list_commands(None) if f"docval {name}" not in page] == []
    options = [option for option in check.command.params if option.name != "paths"]
    spellings = [[*option.opts, *option.secondary_opts] for option in options]
    assert [names for names in spellings if not any(name in page for name in names)] == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", README.read_text()))
    assert {page.name for page in DOCS.glob("*.md")} - linked == {"index.md"}


def test_every_error_that_a_page_shows_has_its_example():
    pages = "".join(page.read_text() for page in (README, *DOCS.glob("*.md")))
    assert len(re.findall(r"^ *error: ", pages, re.MULTILINE)) == len(WRONG_EXAMPLES)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("manual") / "project")
    project.configure('scope = "all"\nsetup = "import torch"')
    for name, (code, _) in WRONG_EXAMPLES.items():
        if '"""' in code:
            project.write(f"{name}.py", code)
        else:
            project.write(f"{name}.md", f"```python\n{code}```\n")
    return project.check(".")


@pytest.mark.process
@pytest.mark.parametrize("name", WRONG_EXAMPLES)
def test_a_wrong_example_gives_the_error_under_it(name, run):
    found = [f for f in run.findings() if Path(f["path"]).stem == name]
    assert len(found) == 1, run.output
    pattern = ".*".join(map(re.escape, WRONG_EXAMPLES[name][1].split("...")))
    assert re.fullmatch(pattern, f"{found[0]['message']} [{found[0]['code']}]")
