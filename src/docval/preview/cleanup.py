"""Removes previews: one by number, those that are closed or old, or enough to make room."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from docval.preview import comment, layout
from docval.preview.errors import log
from docval.preview.forges.base import Forge
from docval.preview.forges.http import Refused
from docval.preview.hosts.base import Host, Update, View
from docval.preview.sticky import StickyComment


def remove(host: Host, number: int, only_if: Callable[[View], object] = lambda _: True) -> bool:
    """Whether there was a preview. `only_if` is asked while no publisher can change it."""
    area = layout.area_of(number)

    def plan(view: View) -> Update | None:
        files = view.files(area)
        return Update(delete=list(files)) if files and only_if(view) else None

    return bool(host.files(area)) and host.update(area, plan) is not None


def announce_removal(forge: Forge, number: int, bot: str | None) -> None:
    """Replace the comment, whose links are dead now."""
    try:
        StickyComment(forge, number, bot).put(comment.REMOVED, create=False)
    except Refused as refusal:
        if refusal.status != 404:
            raise


def sweep(host: Host, forge: Forge | None, days: int, dry_run: bool) -> Iterator[tuple[int, str]]:
    """Yields the number of each preview that it removes, and why."""
    cutoff = (datetime.now(UTC) - timedelta(days=days)).date().isoformat()
    open_numbers = {pull.number for pull in forge.open_pulls()} if forge else set()

    def reason(number: int, view: View) -> str | None:
        # Only the forge's word on this very number closes it: it may be newer than the list.
        if forge and number not in open_numbers and _is_closed(forge, number):
            return "closed"
        manifest = view.manifest(layout.area_of(number))
        if manifest and manifest.published <= cutoff:
            return f"last published on {manifest.published}"
        return None

    for number in host.previews():
        why = reason(number, host)
        if why and (dry_run or remove(host, number, partial(reason, number))):
            yield number, why


def make_room(host: Host, limit: int, keep: int | None) -> Iterator[int]:
    """Removes the previews published longest ago until the target fits in `limit` bytes.

    Yields their numbers. The main site and the preview `keep` always stay.
    """
    total = sum(host.files(layout.MAIN).values())
    if total <= limit:
        return
    manifests = {n: host.manifest(layout.area_of(n)) for n in host.previews() if n != keep}
    # A folder with no manifest is another tool's.
    by_age = sorted((manifest.published, n) for n, manifest in manifests.items() if manifest)
    sizes = {n: sum(host.files(layout.area_of(n)).values()) for _, n in by_age}
    if total - sum(sizes.values()) > limit:
        log.warning(
            "%s holds %d bytes, and would exceed the %d of `max-total-size` even without its "
            "other previews. Make the site smaller, or publish to another host.",
            *(host.name, total, limit),
        )
        return
    for number, size in sizes.items():
        if total > limit and remove(host, number):
            total -= size
            yield number


def _is_closed(forge: Forge, number: int) -> bool:
    try:
        return not forge.pull(number).is_open
    except Refused as refusal:
        if refusal.status == 404:  # Perhaps of another repository. Its age will decide.
            return False
        raise
