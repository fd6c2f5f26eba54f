"""The manual's reference pages name everything that users can set."""

import re
from pathlib import Path

from docval.core import config
from docval.frontends.cli import check, main

DOCS = Path(__file__).parents[1] / "docs"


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
