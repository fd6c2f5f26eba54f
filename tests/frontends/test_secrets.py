"""A made-up token appears in nothing that docval prints or writes, and nor does a folder."""

import gzip
import sysconfig
import zipfile

import pytest
from preview_support import publish
from pytest_runs import run_pytest
from sphinx_site import GALLERY, Site

TOKEN, FROM_FILE = "made_up_7Kq2xV9mB4nT6wZ1rC8d", "dotenv_3Jp5yH7sL2gF9aE4"
ENV = {"HUB_TOKEN": TOKEN, "PYTHONDONTWRITEBYTECODE": "1"}
LIBRARY = '''
    import json, logging, os

    def login(token=os.getenv("HUB_TOKEN")):
        """Log in.

        Args:
            token: Yours. Default: "none"
        """
        logging.getLogger("hub").warning("sending %s", token)
        json.loads("", object_hook=print) if token == "json" else None
        raise ValueError(f"{token} was refused")

    def load_dotenv():
        os.environ["SERVICE_API_KEY"] = open(f"{__file__[:-10]}.env").read().split('"')[1]
    '''
PAGE = """
    Page
    ====

    >>> import os, hub  # docval: +REQUIRES(env:HUB_TOKEN)
    >>> token = os.environ["HUB_TOKEN"]
    >>> token
    'made_up_...'
    >>> {"key": token}
    {'key': 'unset'}
    >>> hub.load_dotenv(); print(os.environ["SERVICE_API_KEY"])
    unset
    >>> hub.login(token)
    >>> hub.login("json")
    >>> raise OSError("x" * 180 + token)
    """


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "project", GALLERY)
    site.configure('paths = ["docs", "lib"]\npython-path = ["lib"]')
    site.write("lib/hub.py", LIBRARY)
    site.write(".env", f'export SERVICE_API_KEY="{FROM_FILE}"  # mine\n')
    site.write("lib/broken.py", '""">>> 1"""\nimport os\nraise OSError(os.getenv("HUB_TOKEN"))\n')
    site.write("docs/page.rst", PAGE)
    return site


def written(site):
    """The text of every file in and beside the project, out of its archive."""
    for file in site.root.parent.rglob("*"):
        if file.is_file() and file.name != ".env":
            data = file.read_bytes()
            if zipfile.is_zipfile(file):
                archive = zipfile.ZipFile(file)
                data = b"".join(map(archive.read, archive.namelist()))
            yield file, (gzip.decompress(data) if file.suffix == ".gz" else data).decode("latin-1")


def assert_nothing_leaks(site, *outputs):
    pieces = [secret[i : i + 10] for secret in (TOKEN, FROM_FILE) for i in range(len(secret) - 9)]
    for name, text in [*enumerate(outputs), *written(site)]:
        assert not any(piece in text for piece in pieces), name
    assert "[masked] was refused" in outputs[0]


def assert_no_folders(site, text):
    assert "json/decoder.py" in text and "lib/hub.py" in text
    assert str(site.root) not in text and sysconfig.get_path("stdlib") not in text


def test_the_commands(site):
    run = site.check("--junit", "junit.xml", "-v", env=ENV)
    assert 6 not in [finding["line"] for finding in run.findings()]  # Judged on the real text.
    others = [site.docval(command, env=ENV).output for command in ("fix", "baseline")]
    assert others[0].count("the output holds a secret") == 2
    assert_nothing_leaks(site, run.output, *others)
    assert_no_folders(site, run.output + (site.root / "junit.xml").read_text())
    assert site.check(env=ENV | {"HUB_TOKEN": "made_up_" + TOKEN[::-1]}).status == 0


@pytest.mark.parametrize("mode", ["auto", "in-process"])
def test_pytest(site, mode):
    run = run_pytest(site, "--docval", f"--docval-mode={mode}", "docs/page.rst", "-rA", env=ENV)
    assert_nothing_leaks(site, run.output)


def test_sphinx_with_its_gallery_and_preview(site, tmp_path, monkeypatch):
    code = "import os, hub  # docval: +REQUIRES(env:HUB_TOKEN)\nprint(os.getenv('HUB_TOKEN'))\n"
    site.script("plot_login", code + "hub.login('json')\n")
    run = site.build(env=ENV)
    monkeypatch.chdir(site.root)
    report = tmp_path / "project-report.json"
    comment = publish(
        "build/html", tmp_path / "www", "--main", "--commit", "a" * 40, "--report", report
    )
    assert "[masked]" in site.text("gallery/plot_login")
    assert_nothing_leaks(site, run.output, comment)
    for page in ("page", "gallery/plot_login"):
        assert_no_folders(site, site.text(page))
