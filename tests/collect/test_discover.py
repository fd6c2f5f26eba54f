import os
import subprocess

import pytest
from collect_support import faults

from docval.collect import discover
from docval.config import PeerOptions
from docval.model import UsageError


def found(read, *paths, **values):
    settings = read.settings(**values)
    sources = discover.discover([read.root / path for path in paths or ["."]], settings)
    files = [*sources.pages, *sources.scripts, *(module.file for module in sources.modules)]
    return sorted(map(settings.relative, files))


def populate(read, *names):
    for name in names:
        read.write(name, '""">>> 1"""\n')


def test_only_the_projects_own_sources_are_found(read):
    wanted = ["README.md", "docs/a b.rst", "pkg/ünï.py", "plot_a.py"]
    populate(read, *wanted, "setup.py", "docs/conf.py", "pkg/__main__.py", "notes.txt")
    populate(read, ".tox/a.py", "env/pyvenv.cfg", "env/a.py", "docs/_build/a.rst", "build/lib/a.py")
    populate(read, "auto/sg_execution_times.rst", "auto/plot_a.py.md5", "auto/plot_a.py")
    read.write("plain.py", "raise SystemExit")
    (read.root / "docs/loop").symlink_to(read.root)
    (read.root / "docs/readme.md").symlink_to(read.root / "README.md")
    assert found(read) == wanted
    assert found(read, "notes.txt", "notes.txt", "setup.py") == ["notes.txt"]
    assert "notes.txt" in found(read, peer=PeerOptions(globs=("*.txt",)))


@pytest.mark.parametrize("repository", [True, False])
def test_what_git_ignores_is_left_out_unless_named(read, repository):
    populate(read, "kept.md", "out/a.md", "docs/kept.md", "docs/made.md")
    read.write(".gitignore", "out/\nmade.md\n")
    if repository:
        subprocess.run(["git", "init", "-q"], cwd=read.root, check=True)
        assert found(read, "docs") == ["docs/kept.md"]
    assert found(read) == ["docs/kept.md", "kept.md"]
    assert found(read, "out") == ["out/a.md"]


@pytest.mark.parametrize(
    "pattern", ["old", "old/", "pkg/old", "./pkg/old/*", "**/old/**", "pkg.old"]
)
def test_exclude_takes_paths_names_and_modules(read, pattern):
    populate(read, "pkg/__init__.py", "pkg/old/__init__.py", "pkg/old/a.py")
    assert found(read, exclude=(pattern,)) == ["pkg/__init__.py"]
    assert [m.name for m in discover.walk("pkg", read.settings(exclude=(pattern,)))] == ["pkg"]


def test_gallery_scripts(read):
    populate(read, "pkg/__init__.py")
    settings = read.settings(gallery=("tutorials",))
    names = ["plot_a.py", "tutorials/deep/a.py", "pkg/plot_tools.py", "a.py", "tutorials/conf.py"]
    scripts = [name for name in names if discover.is_gallery_script(read.root / name, settings)]
    assert scripts == names[:2]


@pytest.mark.parametrize(
    ("file", "name", "root"),
    [
        ("scripts/a.py", "a", "scripts"),
        ("pkg/__init__.py", "pkg", ""),
        ("pkg/loose/a.py", "pkg.loose.a", ""),
        ("src/space/inner/a.py", "space.inner.a", "src"),
        ("lib/tools/a.py", "tools.a", "lib"),
    ],
)
def test_a_module_is_named_as_it_is_imported(read, file, name, root):
    populate(read, file, "pkg/__init__.py", "src/space/inner/__init__.py")
    source = discover.module_source(read.root / file, read.settings(python_path=("lib",)))
    assert (source.name, source.import_root) == (name, str(read.root / root))


def test_walking_imports_nothing(read):
    read.write("src/pkg/__init__.py", "raise SystemExit")
    populate(read, "src/pkg/sub/__init__.py", "src/pkg/sub/a.py", "src/pkg/sub/__main__.py")
    assert [m.name for m in discover.walk("pkg.sub", read.settings())] == ["pkg.sub", "pkg.sub.a"]
    assert discover.walk("json.decoder", read.settings())[0].import_root is None


@pytest.mark.parametrize("name", ["not_installed", "json.absent", "a/b.py", ""])
def test_an_unknown_module_is_wrong_usage(read, name):
    with pytest.raises(UsageError, match="module"):
        discover.walk(name, read.settings())


def test_an_unknown_path_is_wrong_usage(read):
    with pytest.raises(UsageError, match="no such file"):
        found(read, "absent")


def test_unreadable_modules_are_refused_and_the_rest_is_found(read):
    populate(read, "sound.py")
    read.write("latin.py", b'"""\n>>> "\xe9"\n"""')
    read.write("wide.py", '""">>> 1"""'.encode("utf-16"))
    os.truncate(read.write("huge.py", ""), 20_000_001)
    populate(read, "x.PY")
    os.mkfifo(read.root / "pipe.py")
    (read.root / "dangling.py").symlink_to("absent")
    sources = discover.discover([read.root], read.settings())
    assert [module.name for module in sources.modules] == ["sound"]
    causes = {
        "dangling": "No such",
        "huge": "20 MB",
        "latin": "0xe9",
        "pipe": "regular",
        "wide": "16",
        "x": "rename",
    }
    for example, (name, cause) in zip(sources.refused, causes.items(), strict=True):
        assert example.id.lower() == f"{name}.py"
        assert faults(example) == [("unreadable", "error", 2 if name == "latin" else 1)]
        assert cause in example.findings[0].message


def test_the_doctestplus_dialect_leaves_out_the_same_pages(read):
    populate(read, "_a.rst", "api/a.rst", "docs/a.rst", "docs/api/a.rst", "docs/_templates/a.rst")
    assert found(read, dialect="doctestplus") == ["api/a.rst", "docs/a.rst"]
