"""A file's name need not be UTF-8."""

import os
from xml.etree import ElementTree


def test_a_latin_1_name_is_recorded_and_reported(project):
    project.write(os.fsdecode(b"caf\xe9.rst"), ">>> 1\n2\n")
    run = project.python("-m", "pytest", "--docval", "--junitxml=out.xml", "-ojunit_family=xunit1")
    assert run.status == 1, run.output
    assert len(ElementTree.parse(project.root / "out.xml").findall(".//failure")) == 1

    assert project.docval("baseline").status == 0
    assert "caf%E9.rst | output" in (project.root / "docval-known-failures.txt").read_text()
    run = project.check()
    assert (run.status, [example["known"] for example in run.examples.values()]) == (0, [True])
