"""The comment, against stand-ins for GitHub and GitLab."""

import json
import os
import shutil
import threading
import time
from pathlib import Path

import preview_forges
import pytest
from preview_forges import TOKEN, Fault, Pull
from preview_support import (
    actions_environment,
    docval,
    example,
    finding,
    make_site,
    page,
    publish,
    workflow_run,
    write_report,
)

from docval.preview import layout, serve
from docval.preview.forges.http import ATTEMPTS
from docval.preview.hosts import open_host
from docval.preview.sticky import MARKER

BASE, HEAD, LATER = "b" * 40, "c" * 40, "d" * 40
URL = "http://127.0.0.1:9/site"
UPSTREAM = example("old.md", "failed", finding("broken long ago", path="old.md"))
BROKEN = example(
    "docs/a.md",
    "failed",
    finding(source="x + 1", detail="- 2\n+ 3", cause="a stale output", url="a.html#block-1"),
    kind="page",
    claims={"documented": 4, "by_value": 2, "by_structure": 0},
)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


@pytest.fixture(params=["GitHub", "GitLab"])
def forge(request):
    stand_in = getattr(preview_forges, request.param)()
    stand_in.pulls[7] = Pull(HEAD, BASE)
    publish_main(BASE, example("docs/a.md"), UPSTREAM)
    yield stand_in
    stand_in.close()


github_only = pytest.mark.parametrize("forge", ["GitHub"], indirect=True)


def site(text):
    return make_site("site", {"index.html": page("home"), "a.html": page(text)})


def publish_main(sha, *examples):
    publish(
        site("old"), "www", "--main", "--commit", sha, "--report", write_report("r.json", *examples)
    )


def push(forge, *examples, text="new", sha=None, flags=(), env=None, status=0):
    env = {**forge.environment(".", 7, sha), **(env or {})}
    report = write_report("r.json", *examples)
    output = publish(
        site(text), "www", "--report", report, "--url", URL, *flags, env=env, status=status
    )
    assert TOKEN not in output
    return output


def test_the_comment_says_what_broke_and_is_edited_in_place(forge):
    assert "Comment: created" in push(forge, BROKEN, UPSTREAM)
    [body] = forge.ours
    for expected in [
        "### This pull request breaks 1 of 2 examples.",
        f"**Preview at `{HEAD[:12]}`:** [open the docs]({URL}/pr-7/index.html)",
        f"- Changed: [`a.html`]({URL}/pr-7/a.html)",
        f"[show changes]({URL}/pr-7/a.docval-changes.html)",
        "New in this pull request: 1 of 2 failures",
        "Broken upstream: 1 of 2 failures",
        f"blob/{HEAD}/docs/a.md?plain=1#L7): `the output differs`",
        f"[see the block]({URL}/pr-7/a.html#block-1)",
        ">>> x + 1\n- 2\n+ 3",
        "Cause: `a stale output`",
        "4 of 6 documented outputs checked (66.7%), -33.3 points from 4 of 4",
        "docval check docs/a.md --only docs/a.md\ndocval fix docs/a.md",
        f"The merge base is `{BASE[:12]}`",
    ]:
        assert expected in body
    assert "Comment: unchanged" in push(forge, BROKEN, UPSTREAM)
    assert forge.writes == ["POST"]

    forge.pulls[7].head = LATER
    assert "Comment: updated" in push(forge, example("docs/a.md"), UPSTREAM)
    [body] = forge.ours
    assert body.splitlines()[1] == "### None of the failures comes from this pull request."
    assert "rebase" not in body.lower()


def test_it_advises_a_rebase_once_main_has_the_mend(forge):
    publish_main(LATER, example("old.md"))
    push(forge, UPSTREAM)
    assert "has since mended 1 of 1 upstream failure" in forge.ours[0]
    assert "git pull --rebase origin main" in forge.ours[0]


def test_a_merge_base_that_was_never_built_leaves_failures_unclassified(forge):
    forge.pulls[7].base = "e" * 40
    push(forge, UPSTREAM)
    assert "Unclassified: 1 of 1 failure" in forge.ours[0]
    assert "**Pages:** not compared" in forge.ours[0]


def test_with_nothing_to_say_none_is_created_but_an_old_one_is_corrected(forge):
    assert "Comment: not needed" in push(forge, example("docs/a.md"), text="old")
    assert forge.writes == [] and Path("www/pr-7/index.html").exists()
    push(forge, BROKEN, text="old")
    push(forge, example("docs/a.md"), text="old")
    assert ["No example failed" in body for body in forge.ours] == [True]


@pytest.mark.parametrize("left", ["an unfinished site", "no site"])
def test_it_says_that_the_build_broke_and_the_old_preview_stays(forge, left):
    push(forge, example("docs/a.md"))
    forge.pulls[7].head = LATER
    folder = make_site("broken", {layout.UNFINISHED: "", "index.html": page("half")})
    if left == "no site":
        shutil.rmtree(folder)
    flags, env = ["--report", "missing.json"], forge.environment(".", 7)
    assert "docs broke" in publish(folder, "www", *flags, "--dry-run", env=env, status=2)
    assert "No example failed" in forge.ours[0]
    publish(folder, "www", *flags, env=env, status=2)
    [body] = forge.ours
    assert "### The build of the docs broke." in body and LATER[:12] in body
    assert "No example failed" not in body and "home" in Path("www/pr-7/index.html").read_text()


def test_it_counts_the_blocks_that_did_not_run(forge):
    push(forge, BROKEN)
    assert "Blocks" not in forge.ours[0]
    blocks = {"found": 3, "run": 1, "not_run": {"a fragment": 2}}
    Path("r.json").write_text(json.dumps({"format": 1, "examples": [BROKEN], "blocks": blocks}))
    publish("site", "www", "--report", "r.json", env=forge.environment(".", 7))
    for text in (forge.ours[0], docval("compare", "r.json", status=1)):
        assert "1 of 3 Python blocks ran. Not run: 2 `a fragment`." in text


def test_the_label_opts_out(forge):
    push(forge, BROKEN)
    forge.pulls[7].labels = ["no-docs-comment"]
    assert "turned off" in push(forge, BROKEN)
    assert forge.ours == []


def test_a_dry_run_prints_the_comment_and_writes_nothing(forge):
    printed = push(forge, BROKEN, flags=["--dry-run"])
    assert forge.writes == [] and not Path("www/pr-7").exists()
    push(forge, BROKEN)
    assert forge.ours[0].removeprefix(MARKER).strip() in printed


def test_it_is_found_on_a_later_page_and_never_confused_with_anothers(forge):
    copied = forge.add_comment(7, "guest", f"{MARKER}\nmine")
    quoted = forge.add_comment(7, forge.bot, f"Another tool's, which quotes {MARKER}")
    for number in range(230):
        forge.add_comment(7, "guest", str(number))
    push(forge, BROKEN)
    push(forge, UPSTREAM)
    assert forge.writes.count("POST") == 1 and len(forge.comments) == 233
    assert forge.comments[copied]["body"].endswith("mine")
    assert forge.comments[quoted]["body"].startswith("Another")


def test_two_publishers_that_both_post_leave_one_comment(forge):
    def rival(method, _):
        if method == "POST":
            forge.add_comment(7, forge.bot, f"{MARKER}\nof the rival")

    forge.before_request = rival
    push(forge, BROKEN)
    assert ["breaks 1" in body for body in forge.ours] == [True]


@github_only
def test_a_token_of_an_app_that_cannot_name_itself_still_keeps_one_comment(forge):
    forge.bot = "docs-app[bot]"
    assert 'Set bot = "docs-app[bot]"' in push(forge, BROKEN)
    push(forge, UPSTREAM)
    assert ["None of the failures" in body for body in forge.ours] == [True]
    Path("pyproject.toml").write_text('[tool.docval.preview]\nbot = "docs-app[bot]"')
    forge.requests.clear()
    push(forge, BROKEN)
    assert forge.writes == ["PATCH"]


def test_it_stays_within_the_limit_however_much_fails(forge):
    huge = finding("é" * 900, detail=("界" * 310 + "\n") * 30, source="x\n" * 100)
    push(forge, *(example(f"e{n}", "failed", *[huge] * (6 - n % 6)) for n in range(60)), UPSTREAM)
    [body] = forge.ours
    assert len(body.encode()) <= 65536
    assert "60 of 61 failures" in body and "**`e0`**" in body and "broken long ago" in body
    assert body.count("\n```") % 2 == 0 and body.rstrip().endswith("</sub>")


def test_a_build_that_was_overtaken_changes_nothing(forge):
    assert "Not published" in push(forge, BROKEN, sha=LATER)
    forge.pulls[7].is_open = False
    assert "Not published" in push(forge, BROKEN)
    assert forge.writes == [] and not Path("www/pr-7").exists()


def test_a_push_in_mid_publish_is_noticed(forge):
    def overtake(_, path):
        if len(forge.requests) > 1:
            forge.pulls[7].head = LATER

    forge.pulls[8] = Pull(HEAD, BASE, is_open=False)
    forge.before_request = overtake
    assert f"is {LATER[:12]}, not {HEAD[:12]}" in push(forge, BROKEN)
    assert forge.writes == [] and not Path("www/pr-7").exists()


def test_a_fork_gets_the_comment_and_its_html_is_hosted_only_on_request(forge):
    forge.pulls[7].fork = True
    assert "Not hosted" in push(forge, BROKEN)
    assert not Path("www/pr-7").exists()
    assert "breaks 1" in forge.ours[0] and "Changed: `a.html`" in forge.ours[0]
    assert URL not in forge.ours[0]
    Path("pyproject.toml").write_text("[tool.docval.preview]\nforks = true")
    push(forge, BROKEN)
    assert Path("www/pr-7/a.html").exists() and f"{URL}/pr-7/index.html" in forge.ours[0]


@github_only
def test_the_number_comes_from_the_forge_alone(forge):
    forge.pulls[3] = Pull(HEAD, BASE, fork=True)  # A fork that copied the commit and the branch.
    forge.pulls[4] = Pull(LATER, BASE)
    assert "Not published" in push(forge, BROKEN, flags=["--pr", 4])
    assert "cannot be the main site" in push(forge, BROKEN, flags=["--main"], status=2)
    assert "needs a token" in push(forge, BROKEN, env={"GITHUB_TOKEN": ""}, status=2)
    push(forge, BROKEN)
    assert [comment["number"] for comment in forge.comments.values()] == [7]


@github_only
@pytest.mark.parametrize(
    ("run", "published"),
    [
        (workflow_run(LATER, "main", event="push"), True),
        (workflow_run(LATER, "topic", event="push"), False),
        (workflow_run(LATER, "main", "guest/lib", event="push"), False),
        (workflow_run(LATER, "main", "guest/lib"), False),
        (workflow_run(LATER, "main", event="pull_request_review"), False),
    ],
)
def test_only_a_build_of_the_default_branch_becomes_the_main_site(forge, run, published):
    publish(site("fresh"), "www", env=actions_environment(".", forge.url, forge.url, run))
    assert ("fresh" in Path("www/a.html").read_text()) == published


@github_only
def test_a_pull_request_event_needs_no_token_to_publish(forge):
    head = {"sha": HEAD, "repo": {"full_name": "acme/lib"}}
    event = {"pull_request": {"number": 7, "head": head}}
    env = actions_environment(".", forge.url, forge.url, event, token="")
    assert "for lack of a token" in publish(site("new"), "www", env={**env, "GITHUB_SHA": LATER})
    assert HEAD[:12] in Path("www/pr-7/index.html").read_text() and forge.requests == []


def test_closed_previews_are_swept_and_their_comments_say_so(forge):
    push(forge, BROKEN)
    forge.pulls |= {number: Pull(f"{number:040}", BASE) for number in range(10, 140)}
    for number in (139, 999):  # The last of a long list, and one that the forge does not know.
        shutil.copytree("www/pr-7", f"www/pr-{number}")
    forge.pulls[7].is_open = False
    docval("preview", "sweep", "--to", "www", env=forge.environment(".", 7))
    assert sorted(name for name in os.listdir("www") if "pr-" in name) == ["pr-139", "pr-999"]
    assert "has been removed" in forge.ours[0]


@pytest.mark.parametrize("takes_effect", [True, False])
@pytest.mark.parametrize("status", [502, 0], ids=["5xx", "no answer"])
def test_a_post_that_fails_is_retried_without_a_second_comment(forge, status, takes_effect):
    forge.faults.append(Fault("POST", "", status, takes_effect=takes_effect))
    push(forge, BROKEN)
    assert len(forge.ours) == 1 and forge.writes == ["POST"] * (1 if takes_effect else 2)


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (429, {"Retry-After": "7"}, "", 7),
        (403, {"Retry-After": "7"}, "", 7),
        (403, {}, "You have exceeded a secondary rate limit.", 60),
    ],
)
def test_a_rate_limit_is_waited_out(forge, waits, status, headers, message, seconds):
    forge.faults.append(Fault("POST", "", status, headers, message))
    push(forge, BROKEN)
    assert waits == [seconds] and len(forge.ours) == 1


def test_a_limit_that_lifts_too_late_is_not_waited_for(forge, waits):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    forge.faults.append(Fault("GET", "", 403, headers))
    assert "The limit lifts in" in push(forge, BROKEN, status=1)
    assert waits == []


def test_an_outage_is_waited_out_with_growing_pauses(forge, waits):
    forge.faults += [Fault("GET", "", 502, times=2), Fault("GET", "", 0)]
    push(forge, BROKEN)
    assert waits == [2, 4] and len(forge.ours) == 1


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_retries_are_bounded(forge, method):
    forge.faults.append(Fault(method, "", 503, message=f"echo of {TOKEN}", times=99))
    assert "HTTP 503" in push(forge, BROKEN, status=1)
    assert forge.faults[0].times == 99 - ATTEMPTS


def test_a_missing_permission_is_named_and_the_preview_is_still_published(forge, waits):
    forge.writable = False
    output = push(forge, BROKEN, status=1)
    assert forge.permission in output and next(iter(forge.forbidden[1].values())) in output
    assert waits == [] and Path("www/pr-7/index.html").exists()


def test_a_wrong_token_is_named_but_not_shown(forge):
    for token, status, said in [
        ("expired-1", 1, "wrong or has expired"),
        ("two\nlines", 2, "DOCVAL_TOKEN"),
    ]:
        output = push(forge, BROKEN, env={"DOCVAL_TOKEN": token}, status=status)
        assert said in output and token[-4:] not in output


def test_the_token_follows_no_redirect_or_link_to_another_host(forge):
    other = preview_forges.GitHub()
    try:
        forge.faults.append(Fault("GET", "", 302, {"Location": f"{other.url}/x"}))
        assert "where the token is not sent" in push(forge, BROKEN, status=1)
        forge.url, home = other.url, forge.url  # Its `Link` headers now name the other host.
        env = {k: v.replace(other.url, home) for k, v in forge.environment(".", 7).items()}
        for number in range(101):
            forge.add_comment(7, "guest", str(number))
        push(forge, BROKEN, env=env)
        assert other.requests == [] and len(forge.ours) == 1
    finally:
        other.close()


@github_only
def test_a_redirected_post_stays_a_post(forge):
    moved = {"Location": "/repos/acme/lib/issues/7/comments"}
    forge.faults.append(Fault("POST", "", 301, moved))
    push(forge, BROKEN)
    assert len(forge.ours) == 1


@github_only
def test_the_comment_waits_for_the_preview_to_be_online(forge):
    with open_host("mirror") as mirror, serve.server(mirror, 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        flags = ["--url", f"http://127.0.0.1:{server.server_port}", "--wait", 0.2]
        push(forge, BROKEN, flags=flags)
        assert "not online yet" in forge.ours[0]
        shutil.copytree("www", "mirror")
        push(forge, BROKEN, flags=flags)
        assert "not online yet" not in forge.ours[0]
        server.shutdown()
