"""`docval preview`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import click

from docval.core import config
from docval.core.model import Report, UsageError
from docval.preview import (
    ci,
    cleanup,
    comment,
    commits,
    console,
    forges,
    hosting,
    layout,
    options,
    publishing,
    serve,
    site,
    subject,
)
from docval.preview.errors import log, require_report
from docval.preview.forges.base import Forge
from docval.preview.hosts import open_host
from docval.preview.hosts.base import FileCounts, Host
from docval.preview.hosts.folder import Folder
from docval.preview.options import Options
from docval.preview.review import Review
from docval.report import json_file
from docval.report.annotations import stopped_commands

_LARGEST_REPORT = 100_000_000

_target = click.option(
    "--to",
    "target",
    required=True,
    metavar="TARGET",
    help="A folder, git+URL#BRANCH or s3://BUCKET/PREFIX.",
)
_number = click.option(
    "--pr", "number", type=click.IntRange(1, 10**12), metavar="N", help="The pull request's number."
)
_forge = click.option(
    "--forge",
    "forge_name",
    metavar="KIND+URL",
    help="The repository, where the CI does not name it.",
)


@click.group("preview")
def command() -> None:
    """Publish the docs of pull requests, and comment on them.

    In GitHub, Gitea, Forgejo and GitLab CI, the repository, pull request and commit come from the
    environment. The token is read from DOCVAL_TOKEN, or the forge's usual variable.
    """


@command.command()
@click.argument("folder", metavar="SITE", type=click.Path(path_type=Path))
@_target
@_number
@click.option("--main", is_flag=True, help="Publish the main site, and store its pages and report.")
@click.option("--commit", metavar="SHA", help="The commit that SITE was built from.")
@click.option("--merge-base", metavar="SHA", help="The commit of the main branch to compare with.")
@click.option(
    "--report",
    "report_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The build's JSON report.",
)
@click.option("--url", metavar="URL", help="The address at which TARGET is served.")
@click.option(
    "--hosted-at",
    metavar="URL",
    help="Another service hosts the previews here, with {pr} for the number. "
    "TARGET then holds only what comparisons need.",
)
@_forge
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=0,
    metavar="SECONDS",
    help="Comment only once the preview is online, or after so long.",
)
@click.option(
    "--allow-deletions",
    is_flag=True,
    help="Publish even if that deletes the front page or most of the pages.",
)
@click.option("--dry-run", is_flag=True, help="Print the comment, and write nothing.")
def publish(
    folder: Path,
    target: str,
    number: int | None,
    main: bool,
    commit: str | None,
    merge_base: str | None,
    report_file: Path | None,
    url: str | None,
    hosted_at: str | None,
    forge_name: str | None,
    wait: float,
    allow_deletions: bool,
    dry_run: bool,
) -> None:
    """Publish the built SITE under pr-N/ and update the comment, or publish the main site."""
    with console.reporting():
        settings = _options(url, hosted_at)
        job = ci.detect(os.environ, forge_name)
        forge = forges.connect(job.repository)
        built = subject.identify(job, forge, number, main, commit)
        with open_host(target, job.repository) as host:
            review = Review(built, host, job, forge, settings)
            try:
                files = site.scan(folder, settings, main=built.number is None)
            except site.UnfinishedBuild:
                if built.number:
                    _comment(review, comment.render_broken(built.sha), True, dry_run)
                raise
            report = _read_report(report_file) if report_file else None
            _refuse_overlap(folder, host, built.number)
            if built.number:
                base = commits.describe(merge_base).sha if merge_base else None
                preview, summary = review.prepare(files, report, base)
                if not dry_run and not hosted_at:
                    summary = _publish_preview(review, preview, summary, allow_deletions, wait)
                if forge and not summary.url:
                    log.warning("The comment has no links. Give the site's address, with --url.")
                text = comment.render(summary, settings.skip_label)
                _comment(review, text, summary.worth_a_comment, dry_run)
            elif hosted_at:
                if not dry_run:
                    publishing.publish_main(host, files, built.commit, report, False, hosted=False)
                done = "Would store" if dry_run else "Stored"
                click.echo(f"{done} the report and the pages' text in {host.name}.")
            elif dry_run:
                if not allow_deletions:
                    publishing.refuse_deletions(host, layout.MAIN, files)
                click.echo(f"Would publish {len(files)} files as the main site of {host.name}.")
            else:
                counts = publishing.publish_main(host, files, built.commit, report, allow_deletions)
                click.echo(f"Published the main site to {host.name}: {_describe(counts)}.")
                _make_room(review)


@command.command()
@_target
@_number
@_forge
def remove(target: str, number: int | None, forge_name: str | None) -> None:
    """Remove the preview of one pull request."""
    with console.reporting():
        settings = _options()
        job = ci.detect(os.environ, forge_name)
        number = number or job.number
        if number is None:
            raise UsageError("say which preview to remove, with --pr N")
        with open_host(target, job.repository) as host:
            removed = cleanup.remove(host, number)
            outcome = "Removed the" if removed else "There is no"
            click.echo(f"{outcome} preview of #{number} in {host.name}.")
            if removed:
                _announce(host, job, forges.connect(job.repository), settings, [number])


@command.command()
@_target
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 36500),
    default=30,
    show_default=True,
    metavar="DAYS",
    help="The age at which the preview of an open pull request goes too.",
)
@_forge
@click.option("--dry-run", is_flag=True, help="List them, and remove nothing.")
def sweep(target: str, days: int, forge_name: str | None, dry_run: bool) -> None:
    """Remove the previews of closed pull requests, and old ones."""
    with console.reporting():
        settings = _options()
        job = ci.detect(os.environ, forge_name)
        forge = forges.connect(job.repository)
        if forge is None:
            log.warning("With no forge and token to say which are closed, only age counts.")
        removed = []
        with open_host(target, job.repository) as host:
            for number, reason in cleanup.sweep(host, forge, days, dry_run):
                outcome = "Would remove" if dry_run else "Removed"
                click.echo(f"{outcome} the preview of #{number}: {reason}.")
                removed.append(number)
            if not removed:
                click.echo("No preview is closed or old.")
            elif not dry_run:
                _announce(host, job, forge, settings, removed)


@command.command("serve")
@click.argument("target")
@_number
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free one.",
)
def serve_command(target: str, number: int | None, port: int) -> None:
    """Show TARGET, or a built site, on this machine."""
    with console.reporting(), open_host(target, ci.detect(os.environ).repository) as host:
        area = layout.area_of(number)
        if not (host.files(area) if number else host.folders() or host.read("index.html")):
            raise UsageError(
                f"{host.name} holds no {f'preview of #{number}' if number else 'site'}"
            )
        with serve.server(host, port) as server:
            click.echo(f"Serving http://127.0.0.1:{server.server_port}/{area} until Ctrl-C.")
            server.serve_forever()


def _publish_preview(
    review: Review,
    preview: publishing.Preview,
    summary: comment.Summary,
    allow_deletions: bool,
    wait: float,
) -> comment.Summary:
    if summary.hosting == "withheld":
        click.echo(
            "Not hosted: this comes from a fork, and `forks` in [tool.docval.preview] is off."
        )
        return summary
    counts = _describe(review.publish(preview, allow_deletions))
    click.echo(f"Published {layout.area_of(preview.number)} to {review.host.name}: {counts}.")
    if summary.preview_url:
        click.echo(f"{summary.preview_url}index.html")
    _make_room(review)
    return review.wait_until_online(summary, wait)


def _comment(review: Review, text: str, create: bool, dry_run: bool) -> None:
    if dry_run:
        if not create:
            log.info("No page changed and nothing failed, so this would only replace a comment.")
        with stopped_commands():
            click.echo(text, nl=False)
    elif outcome := review.comment(text, create=create):
        click.echo(f"Comment: {outcome}.")


def _make_room(review: Review) -> None:
    """After a publish, bring the target back under its size limit, and have it served."""
    limit = hosting.size_limit(review.host, review.job, review.options)
    removed = list(cleanup.make_room(review.host, limit, review.subject.number)) if limit else []
    for number in removed:
        click.echo(f"Removed the preview of #{number}, to stay within `max-total-size`.")
    _announce(review.host, review.job, review.forge, review.options, removed)


def _announce(
    host: Host, job: ci.Job, forge: Forge | None, settings: Options, removed: list[int]
) -> None:
    """Tell the forge that the target has changed, and which previews are gone."""
    hosting.deploy(host, job, forge)
    if forge:
        for number in removed:
            cleanup.announce_removal(forge, number, settings.bot)


def _options(url: str | None = None, hosted_at: str | None = None) -> Options:
    settings = options.read(config.load(Path.cwd()))
    url, hosted_at = _address("--url", url), _address("--hosted-at", hosted_at)
    return replace(settings, url=url or settings.url, hosted_at=hosted_at)


def _address(flag: str, value: str | None) -> str | None:
    try:
        return options.site_url(value) if value else None
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _read_report(file: Path) -> Report:
    """Read a report, which may come from a fork."""
    require_report(file)
    if file.is_symlink() or not file.is_file():
        raise UsageError(f"{file}: a report must be a plain file, not a link or a folder")
    if file.stat().st_size > _LARGEST_REPORT:
        raise UsageError(f"{file}: a report may have {_LARGEST_REPORT} bytes at most")
    return json_file.read(file)


def _refuse_overlap(folder: Path, host: Host, number: int | None) -> None:
    if isinstance(host, Folder):
        written = host.root / layout.area_of(number)
        if host.root.is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(written):
            raise UsageError(f"{folder} and {host.name} overlap. Publish to another folder")


def _describe(counts: FileCounts) -> str:
    return f"{counts.written} written, {counts.unchanged} unchanged, {counts.deleted} deleted"
