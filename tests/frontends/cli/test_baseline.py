def test_a_recorded_failure_stays_while_its_statement_is_skipped(project):
    project.write("a.rst", ">>> 1\n1\n>>> 2  # docval: +REQUIRES(env:FULL)\n3\n")
    assert project.docval("baseline", env={"FULL": "1"}).status == 0
    assert "1 (0 added, 0 removed)" in project.docval("baseline").output
    assert project.check(env={"FULL": "1"}).status == 0


def test_an_error_stays_known_when_only_its_timestamp_changes(project):
    project.write(
        "a.rst", ">>> import os, time\n>>> raise OSError(os.environ['WHY'], time.time())\n"
    )
    assert project.docval("baseline", env={"WHY": "full"}).status == 0
    assert project.check(env={"WHY": "full"}).status == 0
    assert project.check(env={"WHY": "locked"}).status == 1
