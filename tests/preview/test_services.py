"""What is particular to one CI, or to a store that falls short of S3."""

from pathlib import Path

import preview_forges
import pytest
from botocore.exceptions import ClientError
from preview_forges import Fault, Pull
from preview_support import actions_environment, docval, git, make_site, page, publish

from docval.preview import ci, forges, hosting
from docval.preview.errors import ServiceError
from docval.preview.forges.base import Repository
from docval.preview.hosts import open_host
from docval.preview.hosts.base import Update, constant
from docval.preview.options import Options

GITLAB = {
    "GITLAB_CI": "true",
    "CI_API_V4_URL": "https://gitlab.invalid/api/v4",
    "CI_PROJECT_ID": "5",
    "CI_PROJECT_URL": "https://gitlab.invalid/acme/lib",
    "CI_PAGES_URL": "https://acme.pages.invalid/lib",
    "CI_COMMIT_SHA": "a" * 40,
    "CI_DEFAULT_BRANCH": "main",
}


@pytest.fixture
def github():
    stand_in = preview_forges.GitHub()
    yield stand_in
    stand_in.close()


@pytest.mark.parametrize(("branch", "status"), [("main", 0), ("topic", 2)])
@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_a_push_to_the_default_branch_is_the_main_site(forge, branch, status, github):
    env = {**GITLAB, "CI_COMMIT_BRANCH": branch}
    if forge == "github":
        env = actions_environment(".", github.url, github.url, {})
        env |= {"GITHUB_REF": f"refs/heads/{branch}", "GITHUB_SHA": "a" * 40}
    publish(make_site("site", {"index.html": page("")}), "www", env=env, status=status)
    assert Path(f"www/_docval/commits/{'a' * 40}.pages.json.gz").exists() == (branch == "main")


def address(target, job):
    with open_host(target, job.repository) as host:
        return hosting.address(host, job, forges.connect(job.repository), Options())


def test_gitlabs_pages_address_holds_only_for_its_own_repository():
    job = ci.detect(GITLAB)
    assert (
        address("git+https://gitlab.invalid/acme/lib.git#site", job)
        == "https://acme.pages.invalid/lib/"
    )
    assert address("git+https://gitlab.invalid/acme/other.git#site", job) is None
    assert address("www", job) is None


@pytest.mark.parametrize(
    ("name", "branch", "expected"),
    [
        ("acme/lib", "gh-pages", "https://docs.invalid/"),
        ("acme/lib", "other", "https://acme.github.io/lib/"),
        ("Acme/acme.github.io", "gh-pages", "https://acme.github.io/"),
    ],
)
def test_githubs_pages_address_is_asked_for_or_derived(github, name, branch, expected):
    # Only the API is called, and that is the stand-in.
    job = ci.detect(actions_environment(".", "https://github.com", github.url, {}, name))
    assert address(f"git+https://github.com/{name}#{branch}", job) == expected


@pytest.fixture
def on_pages(github, tmp_path):
    """A job's variables, and a branch of its own repository, which is a local one."""
    git("init", "--quiet", "--bare", tmp_path / "acme/lib")
    github.pulls[7] = Pull("c" * 40, "b" * 40)
    github.faults.append(Fault("POST", "/pages/builds", 201, times=99))
    return actions_environment(".", str(tmp_path), github.url, {}), f"git+{tmp_path}/acme/lib#p"


def test_every_change_to_the_branch_requests_a_build_of_github_pages(github, on_pages):
    env, target = on_pages
    site = make_site("site", {"index.html": page("")})
    for command, requests in [
        (["publish", site, "--main"], 1),
        (["publish", site, "--pr", 7], 1),
        (["remove", "--pr", 7], 1),
        (["publish", site, "--pr", 7], 1),
        (["sweep"], 0),
        (["sweep", "--older-than", 0, "--dry-run"], 0),
        (["sweep", "--older-than", 0], 1),
    ]:
        github.requests.clear()
        docval("preview", *command, "--to", target, env=env)
        assert github.requests.count(("POST", "/repos/acme/lib/pages/builds")) == requests, command


def test_a_site_whose_pages_are_not_switched_on_yet_is_still_published(github, on_pages):
    env, target = on_pages
    github.faults.clear()
    output = publish(make_site("site", {"index.html": page("")}), target, "--main", env=env)
    assert "Published" in output and "GitHub Pages may not show this yet" in output


def test_previews_make_room_within_the_limit_of_pages(github, on_pages, monkeypatch):
    env, target = on_pages
    monkeypatch.setattr(hosting, "PAGES_LIMIT", 150_000)
    site = make_site("site", {"index.html": page(""), "data": "x" * 100_000})
    for place in ("www", target):
        publish(site, place, "--pr", 7, env=env)
        assert ("Removed" in publish(site, place, "--main", env=env)) == (place == target)
    assert ["has been removed" in body for body in github.ours] == [True]


def test_the_cis_token_is_not_given_to_another_forge(github):
    env = actions_environment(".", github.url, github.url, {})
    assert ci.detect(env, f"github+{github.url}/acme/other").repository.token == env["GITHUB_TOKEN"]
    elsewhere = ci.detect(env, "forgejo+https://forge.invalid/sub/acme/lib.git").repository
    assert elsewhere == Repository(
        "gitea",
        "https://forge.invalid/sub/api/v1",
        "https://forge.invalid/sub/acme/lib",
        "acme/lib",
    )


def test_git_sends_the_token_only_to_the_forge_and_follows_no_redirect_with_it(github):
    other = preview_forges.GitHub()
    repository = Repository("github", github.url, f"{github.url}/acme/lib", "acme/lib", "t0ken")
    github.faults.append(
        Fault(
            "GET",
            "info/refs",
            302,
            {"Location": f"{other.url}/x/info/refs?service=git-upload-pack"},
        )
    )
    try:
        for server in (github, other):
            with (
                open_host(f"git+{server.url}/acme/lib#p", repository) as host,
                pytest.raises(ServiceError),
            ):
                host.read("index.html")
    finally:
        other.close()
    assert github.authorised == 1
    assert (other.authorised, [path for _, path in other.requests]) == (0, ["/acme/lib/info/refs"])


def refuse(host, operation, status, code, when=lambda _: True):
    def hook(params, **_):
        if when(params):
            raise ClientError(
                {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}, operation
            )

    host._client.meta.events.register(f"before-parameter-build.s3.{operation}", hook)


def test_a_store_without_conditional_writes_or_batch_deletes_still_works(s3, caplog):
    with open_host(f"s3://{s3.bucket}") as host:
        refuse(host, "PutObject", 501, "NotImplemented", lambda params: "IfNoneMatch" in params)
        refuse(host, "DeleteObjects", 400, "InvalidDigest")
        host.update("pr-1/", lambda _: Update({"pr-1/a": constant(b"a")}))
        host.update("pr-1/", lambda _: Update({"pr-1/b": constant(b"b")}, ["pr-1/a"]))
        assert host.files("") == {"pr-1/b": 1}
    assert "no conditional writes" in caplog.text


def test_an_unchanged_file_is_known_where_etags_are_no_checksums(s3):
    def disguise(parsed, **_):
        for entry in parsed.get("Contents", ()):
            entry["ETag"] = '"encrypted"'

    with open_host(f"s3://{s3.bucket}") as host:
        host._client.meta.events.register("after-call.s3.ListObjectsV2", disguise)
        updates = (Update({"pr-1/a": constant(data)}) for data in (b"a", b"a", b"b"))
        assert [host.update("pr-1/", lambda _, u=u: u).written for u in updates] == [1, 0, 1]


def test_a_missing_s3_permission_is_named(s3):
    with open_host(f"s3://{s3.bucket}") as host:
        refuse(host, "PutObject", 403, "AccessDenied")
        with pytest.raises(ServiceError, match="lack s3:PutObject"):
            host.update("pr-1/", lambda _: Update())
