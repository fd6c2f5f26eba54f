from dataclasses import replace

import pytest

from docval.core import config
from docval.session import Session

pytestmark = pytest.mark.process


def test_docstrings_run_once_and_before_the_check_is_asked_for(project):
    functions = (f'def f{n}():\n    """\n    >>> {n}\n    1\n    """\n' for n in range(3))
    project.write("lib.py", "".join(functions))
    with Session(replace(config.load(project.root), jobs=2)) as session:
        runs, run = [], session._run
        session._run = lambda example, *rest: runs.append(example.id) or run(example, *rest)
        session.start_early()
        examples = session.collect([project.root], [])
        assert all(map(session._head_start.has_started, examples))
        report = session.check(examples)
    assert [result.status for result in report.examples] == ["failed", "passed", "failed"]
    assert sorted(runs) == ["lib.f0", "lib.f1", "lib.f2"]
