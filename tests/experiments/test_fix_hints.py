"""`docval fix` is suggested for just the claims that it then rewrites."""

from docval.experiments.fix_hints import FIX_HINT


def test_the_hint_agrees_with_fix(project):
    project.write("stale.rst", ">>> 1 + 1\n3\n")
    project.write("after_error.rst", ">>> 1 / 0\n>>> 1 + 1\n3\n")
    project.write("assignment.rst", ">>> x = range(2)\nlist(0, 1)\n")
    project.write("prompt.rst", ">>> print('>>> 1')\nold\n")
    project.write("written.py", '""">>> {1: 2}\n{1: 3}\n"""\n')
    project.write("filled.py", 'def f(): ...\nf.__doc__ = """>>> 1 + 1\n{}\n""".format(3)\n')
    hints = {f["path"]: f["hint"] for f in project.check(".").findings() if f["code"] == "output"}
    assert len(hints) == 6
    assert hints["after_error.rst"].startswith("Mend this by hand: an earlier statement fails")
    before = {name: (project.root / name).read_text() for name in hints}
    project.docval("fix", ".")
    mended = {name for name, text in before.items() if (project.root / name).read_text() != text}
    assert mended == {"stale.rst", "written.py"}
    assert mended == {name for name, hint in hints.items() if hint == FIX_HINT}
