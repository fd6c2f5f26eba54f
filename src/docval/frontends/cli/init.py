"""`docval init`."""

from __future__ import annotations

from pathlib import Path

import click

from docval.core import config
from docval.frontends.init import ci, table
from docval.frontends.init.pytest_ini import table_at
from docval.frontends.init.survey import Survey, survey
from docval.preview import workflows


@click.command("init")
@click.option(
    "--ci",
    "forge",
    type=click.Choice(["github", "gitlab"]),
    help="Also write CI files that check the docs and publish a preview of each pull request.",
)
def command(forge: ci.Forge | None) -> None:
    """Find the docs and packages, and add [tool.docval] to pyproject.toml.

    Nothing is overwritten, and none of the project's code is run.
    """
    root = config.find_root(Path.cwd())
    file = root / "pyproject.toml"
    tables = config.read_pyproject(file)[1]
    found = survey(root)
    steps = _next_steps(found)
    if table_at(tables, "tool", "docval") is not None:
        click.echo(f"{file} has [tool.docval] already; it is left as it is.")
    else:
        text = table.render(found.settings, found.reasons)
        table.append(file, text)
        click.echo(f"Added to {file}:\n\n{text}")
        for note in found.notes:
            click.echo(note)
        if "paths" not in found.settings:
            steps.insert(0, "No docs or package was found: list them under `paths`.")
        if dialect := found.settings.get("dialect"):
            steps.append(
                f'`dialect = "{dialect}"` keeps the verdicts that you have now, so it runs no '
                "plain code blocks. Delete it to run them too, to compare by meaning and to make "
                "the autograd checks errors."
            )
    if forge:
        if found.sphinx is None:
            click.echo("No conf.py was found; the CI files expect one in docs/.")
        hosted_at = ci.read_the_docs(root, tables)
        written = ci.write(forge, root, found, tables)
        for name, is_new in written.items():
            click.echo(f"Wrote {name}." if is_new else f"{name} exists; it is left as it is.")
        steps += workflows.next_steps(forge, hosted_at) if any(written.values()) else []
    click.echo("Next:\n" + "\n".join(f"  {n}. {step}" for n, step in enumerate(steps, 1)))


def _next_steps(found: Survey) -> list[str]:
    if found.needs_pytest:
        steps = ["Run `pytest --docval`, which gives the examples what conftest.py sets up."]
    else:
        steps = ["Run `docval check`."]
    if found.sphinx and not found.extension:
        conf = Path(found.sphinx, "conf.py")
        steps.append(f'Add "docval" to `extensions` in {conf}, so that each build checks them.')
    if found.has_tests:
        steps.append(
            "Run `pytest --docval --docval-calls` to also check docstrings against the calls "
            "that your tests make."
        )
    return steps
