"""Sphinx, pytest and the command agree."""

import json

from pytest_runs import run_pytest


def test_the_front_ends_give_the_same_ids_and_verdicts(project):
    project.configure('paths = ["docs", "examples", "src"]\njson = "out.json"\ncache = false')
    project.write("src/shapes/__init__.py", "from shapes._area import Box, area, stale\n")
    project.write(
        "src/shapes/_area.py",
        '''
        def area(a, b):
            """
            >>> area(2, 3)
            6
            >>> import random
            >>> random.random()
            0.5
            """
            return a * b

        def stale():
            """Stale.

            Example::

                >>> area(2, None)
                Traceback (most recent call last):
                TypeError: an older message
            """

        class Box:
            def size(self):
                """
                >>> 1  # docval: +REQUIRES(module:no_such_package)
                1
                """
        ''',
    )
    project.write(
        "docs/conf.py",
        """
        extensions = ["docval", "myst_parser", "sphinx.ext.autodoc", "sphinx_gallery.gen_gallery"]
        sphinx_gallery_conf = {
            "examples_dirs": "../examples", "gallery_dirs": "auto", "image_scrapers": ()
        }
        """,
    )
    project.write(
        "docs/index.rst",
        """
        Shapes
        ======

        .. automodule:: shapes
           :members:
           :imported-members:
           :undoc-members:

        .. doctest:: group

           >>> 1
           1
           >>> 2  # doctest: +SKIP
           3
        """,
    )
    project.write("docs/guide.md", "# Guide\n\n```pycon\n>>> 2 + 2\n5\n```\n")
    project.write("examples/GALLERY_HEADER.rst", "Gallery\n=======\n")
    project.write("examples/plot_a.py", '"""\nA\n=\n"""\nprint(1)  # Out: 1\n')
    project.write("examples/plot_b.py", '"""\nB\n=\n"""\nprint(1)  # Out: 2\n')
    env = {"PYTHONPATH": str(project.root / "src")}

    def verdicts(run):
        file = project.root / "out.json"
        assert run.status == 1 and file.exists(), run.output
        examples = json.loads(file.read_text())["examples"]
        file.unlink()
        return {
            e["id"]: (e["status"], e["claims"], [(f["path"], f["line"]) for f in e["findings"]])
            for e in examples
        }

    command = verdicts(project.docval("check", env=env))
    assert {name: verdict[0] for name, verdict in command.items()} == {
        "docs/guide.md": "failed",
        "docs/index.rst#group": "partial",
        "examples/plot_a.py": "passed",
        "examples/plot_b.py": "failed",
        "shapes.area": "passed",
        "shapes.stale": "failed",
        "shapes.Box.size": "skipped",
    }
    for mode in ("workers", "in-process"):
        run = run_pytest(project, "--docval", f"--docval-mode={mode}", env=env)
        assert verdicts(run) == command
        assert run.outcomes.keys() == command.keys()
    assert verdicts(project.python("-m", "sphinx", "docs", "docs/_build", env=env)) == command
