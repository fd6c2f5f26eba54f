"""Gallery scripts in real builds."""

import re
import shutil

import pytest
from sphinx_site import GALLERY, Site, plain, rerun, warned

NO_FIGURES = "sphinx_gallery_conf.update(image_scrapers=(), reset_modules=())"


def make_site(root, *conf):
    """Each script notes its process in `runs.log` when it runs."""
    site = Site(root, GALLERY, *conf)
    site.write("docs/index.rst", "Home\n====\n\n.. toctree::\n\n   gallery/index\n")
    site.write(
        "lib/tools.py",
        f"""
        import os

        def note(name):
            with open({str(root.parent / "runs.log")!r}, "a") as log:
                print(name, file=log)

        def double(x):
            return 2 * x
        """,
    )
    return site


def take_runs(site):
    log = site.root.parent / "runs.log"
    names = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return sorted(names)


def add_doubling(site, name):
    code = f"import tools\ntools.note({name!r})\nprint(tools.double(21))\n# Out: 42\n"
    site.script(name, code)


def test_pages_are_those_that_sphinx_gallery_makes_alone(tmp_path):
    conf = """
        def resetter(conf, name):
            import tools
            tools.GREETING = "hello from " + name

        sphinx_gallery_conf.update(
            reset_modules=("matplotlib", resetter),
            backreferences_dir="uses",
            doc_module=("tools",),
            image_srcset=["2x"],
        )
        suppress_warnings = ["config.cache"]
    """
    made = {}
    for name, extra in (("with", ""), ("without", 'extensions.remove("docval")')):
        site = make_site(tmp_path / name / "project", conf, extra)
        site.script(
            "plot_figures",
            """
            import sys
            import matplotlib.pyplot as plt
            import tools

            # sphinx_gallery_thumbnail_number = -1
            print(tools.GREETING, len(sys.argv))
            print("to stderr", file=sys.stderr)
            tools.double(2)

            # %%
            # Two figures, the first one kept for the next block.

            _ = plt.plot([1, 2])
            # sphinx_gallery_defer_figures

            # %%

            plt.figure().suptitle("Second")
            plt.show()

            # %%

            class Table:
                def _repr_html_(self):
                    return "<b>cell</b>"

            Table()
            """,
        )
        site.write("examples/more/GALLERY_HEADER.rst", "More\n----\n")
        site.write("examples/more/plot_deep.py", '"""\nDeep\n====\n"""\nprint(1)\n')
        site.write("examples/matplotlibrc", "figure.figsize: 2, 2\n")
        site.write("lib/drawing.py", "import matplotlib.pyplot as plt\nplt.plot([1])\nplt.show()\n")
        site.script("plot_indirect", "import drawing\n")
        site.write("examples/unrun.py", '"""\nUnrun\n=====\n"""\nprint(1 / 0)\n')
        run = site.build()
        assert run.status == 0, run.output
        files = [
            *(site.root / "docs/gallery").rglob("*"),
            *(site.root / "docs/uses").glob("*.examples"),
        ]
        made[name] = {
            str(file.relative_to(site.root)): re.sub(rb"\d+\.\d+ seconds", b"", file.read_bytes())
            for file in files
            if file.suffix in (".rst", ".png", ".ipynb", ".examples") or "codeobj" in file.name
            if file.name != "sg_execution_times.rst"
        }
        if name == "with":
            assert run.statuses["examples/unrun.py"] == "skipped"
            assert "filename_pattern" in site.marks("gallery/unrun")[0]
    assert made["with"] == made["without"]
    assert b"hello from plot_figures.py 1" in made["with"]["docs/gallery/plot_figures.rst"]
    assert "docs/gallery/images/sphx_glr_plot_figures_002_2_00x.png" in made["with"]
    assert "docs/uses/tools.double.examples" in made["with"]


def test_a_script_runs_once_and_again_after_the_library_changes(tmp_path):
    site = make_site(tmp_path / "project", NO_FIGURES, 'sphinx_gallery_conf["parallel"] = 2')
    add_doubling(site, "plot_a")
    site.script(
        "plot_b",
        """
        open(__import__("os").devnull).close()
        try:
            int("x")
        except ValueError as error:
            print(f"ValueError: {error}")
        # Out: ValueError: invalid literal for int() with base 10: 'x'

        # %%
        # It goes on.

        print("after")  # docval: +ELLIPSIS
        # Out: after
        """,
    )
    run = site.build("-W", "-j", "2")
    assert (run.status, take_runs(site)) == (0, ["plot_a"]), run.output
    assert site.marks("gallery/plot_b") == ["Verified by value"] * 2
    assert "docval:" not in site.text("gallery/plot_b")

    run = site.build("-W")
    assert (run.status, take_runs(site), rerun(run)) == (0, [], [])
    assert "0 added, 0 changed" in run.output

    site.edit("lib/tools.py", "2 * x", "30 * x")
    for _ in range(2):
        run = site.build()
        assert (run.status, warned(run), take_runs(site)) == (1, [("plot_a.py", 7)], ["plot_a"])
        assert site.marks("gallery/plot_a") == ["Failed"]
        assert "630" in (site.root / "docs/gallery/plot_a.rst").read_text()

    # The command's pass leaves no page, so the build must not take the old one for current.
    site.edit("lib/tools.py", "30 * x", "x + 21")
    assert site.check("examples/plot_a.py", env={"PYTHONPATH": str(site.root / "lib")}).status == 0
    (site.root / "examples/plot_b.py").unlink()  # Its generated page stays behind.
    assert site.build().statuses == {"examples/plot_a.py": "passed"}
    assert "630" not in site.text("gallery/plot_a")


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    site = make_site(
        tmp_path_factory.mktemp("broken") / "project",
        """
        def scraper(block, variables, conf):
            if "unsaveable" in block.content:
                raise RuntimeError("no space for the figure")
            return ""

        sphinx_gallery_conf.update(
            image_scrapers=(scraper,),
            reset_modules=(),
            expected_failing_examples=[f"../examples/plot_{n}.py" for n in ("expected", "mended")],
        )
        suppress_warnings = ["config.cache"]
        """,
    )
    start = "import os, sys\nprint('before' + 'hand')\n\n# %%\n# Then.\n\n"
    endings = {
        "plot_exit": "os._exit(0)",
        "plot_sys_exit": "sys.exit(0)",
        "plot_segfault": "os.kill(os.getpid(), 11)",
        "plot_hang": "while True: pass  # docval: +TIMEOUT(1)",
        "plot_raise": "raise KeyError('k')",
        "plot_expected": "raise KeyError('k')",
        "plot_mended": "pass",
        "plot_scraper": "unsaveable = 1",
        "plot_syntax": "x = = 1",
    }
    for name, ending in endings.items():
        site.script(name, f"{start}{ending}\n\n# %%\n# Last.\n\nprint(3)\n")
    site.write("examples/plot_untitled.py", "print(1)\n")
    add_doubling(site, "plot_fine")
    site.script(
        "plot_awkward",
        """
        # sphinx_gallery_start_ignore
        first = 1
        second = 2
        # sphinx_gallery_end_ignore
        print(repr(__doc__), second)  # Out: '' 2
        # %%
        # .. code-block:: python
        #
        #    never_run()
        first += 1
        """,
    )
    script = site.root / "examples/plot_awkward.py"
    script.write_bytes(b"\xef\xbb\xbf" + script.read_bytes().replace(b"\n", b"\r\n"))
    site.write("examples/GALLERY_HEADER.rst", "Gallery\n=======\n\n>>> 1\n2\n")
    return site, site.build()


@pytest.mark.parametrize("name", ["exit", "sys_exit", "segfault", "hang", "raise"])
def test_a_script_that_dies_fails_at_its_line_and_keeps_its_page(broken, name):
    site, run = broken
    assert (f"plot_{name}.py", 11) in warned(run)
    assert "beforehand" in site.text(f"gallery/plot_{name}")
    first, second, third = site.marks(f"gallery/plot_{name}")
    assert (first.startswith("Ran"), second, third.startswith("Skipped")) == (True, "Failed", True)


def test_the_build_goes_on_past_broken_scripts(broken):
    site, run = broken
    assert run.status == 1
    assert "src/docval" not in run.output and "gen_rst" not in run.output
    assert run.statuses["examples/plot_fine.py"] == "passed"
    assert site.marks("gallery/plot_fine") == ["Verified by value"]
    assert {("plot_syntax.py", 11), ("plot_untitled.py", 1)} <= set(warned(run))


def test_marks_land_on_the_blocks_that_ran_in_a_script_saved_on_windows(broken):
    site, _ = broken
    assert site.marks("gallery/plot_awkward") == [
        "Verified by value",
        "Ran, with no output to check",
    ]
    text = site.text("gallery/plot_awkward")
    assert text.index("never_run") < text.index("first += 1") < text.index("Ran, with")


def test_a_fault_in_the_header_is_reported_there_and_not_in_the_generated_index(broken):
    site, run = broken
    assert ("GALLERY_HEADER.rst", 4) in warned(run)
    assert site.marks("gallery/index") == ["Failed"]


def test_a_scraper_that_fails_fails_the_script(broken):
    _, run = broken
    (finding,) = run.examples["examples/plot_scraper.py"]["findings"]
    assert "no space for the figure" in finding["message"]


def test_expected_failures_are_honoured_both_ways(broken):
    site, run = broken
    assert run.statuses["examples/plot_expected.py"] == "partial"
    assert "KeyError: 'k'" in plain(site.page("gallery/plot_expected"))
    assert run.statuses["examples/plot_mended.py"] == "failed"


@pytest.mark.usefixtures("open_tmp_path")
def test_shards_leave_caches_from_which_a_fresh_checkout_builds_without_a_run(tmp_path):
    final = make_site(tmp_path / "final", 'sphinx_gallery_conf["reset_modules"] = ()')
    for name in ("plot_a", "plot_b"):
        add_doubling(final, name)
    final.script(
        "plot_c",
        "import tools\nimport matplotlib.pyplot as plt\ntools.note('plot_c')\n_ = plt.plot([1])\n",
    )
    final.write("docs/page.rst", ":orphan:\n\n>>> __import__('tools').note('page')\n")
    shares, reports = [], []
    for index in (1, 2):
        shard = Site(tmp_path / f"shard{index}")
        shutil.copytree(final.root, shard.root, dirs_exist_ok=True)
        run = shard.build(f"-Ddocval_shard={index}/2", builder="docval")
        assert run.status == 0, run.output
        shares.append(take_runs(shard))
        reports.append(tmp_path / f"shard{index}-report.json")
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == ["page", "plot_a", "plot_b", "plot_c"]
    assert final.docval("merge", *reports, "--json", tmp_path / "all.json").status == 0

    for index in (1, 2):
        cache = tmp_path / f"shard{index}/.docval_cache"
        shutil.copytree(cache, final.root / ".docval_cache", dirs_exist_ok=True)
        shutil.rmtree(tmp_path / f"shard{index}")
    run = final.build("-W")
    assert (run.status, take_runs(final), rerun(run)) == (0, [], []), run.output
    assert "42" in (final.root / "docs/gallery/plot_a.rst").read_text().split("code-block")[1]
    image = final.root / "docs/gallery/images/sphx_glr_plot_c_001.png"
    assert image.read_bytes() == (final.root / "build/html/_images" / image.name).read_bytes()

    image.unlink()
    assert (final.build("-W").status, take_runs(final), image.exists()) == (0, [], True)


def test_linkcheck_runs_no_script_and_latex_runs_each_for_its_output(tmp_path):
    site = make_site(tmp_path / "project", NO_FIGURES, 'linkcheck_ignore = [".*"]')
    add_doubling(site, "plot_a")
    assert (site.build(builder="linkcheck").status, take_runs(site)) == (0, [])

    site.edit("lib/tools.py", "2 * x", "30 * x")
    run = site.build(builder="latex")
    assert (run.status, warned(run), take_runs(site)) == (1, [("plot_a.py", 7)], ["plot_a"])
    assert "630" in next((site.root / "build/latex").glob("*.tex")).read_text()
