"""Runs pytest on a test project, and reads the outcome of each item from its JUnit report."""

from dataclasses import dataclass
from xml.etree import ElementTree

# Plugins cost start-up time, so a run loads those that it names.
PLUGINS = {
    "docval": "docval.frontends.pytest",
    "doctestplus": "pytest_doctestplus.plugin",
    "xdoctest": "xdoctest.plugin",
    "xdist": "xdist.plugin",
    "cov": "pytest_cov.plugin",
}


@dataclass
class PytestRun:
    status: int
    output: str
    #: Pairs of an item's name and its outcome, in order.
    items: list

    @property
    def outcomes(self):
        assert len(dict(self.items)) == len(self.items), self.output
        return dict(self.items)


def run_pytest(project, *arguments, plugins=(), env=None):
    junit = project.root.parent / f"{project.root.name}-junit.xml"
    junit.unlink(missing_ok=True)
    loaded = [f"-p{PLUGINS[name]}" for name in ("docval", *plugins)]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})}
    run = project.python("-P", "-m", "pytest", *loaded, *arguments, f"--junitxml={junit}", env=env)
    cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
    return PytestRun(run.status, run.output, [(c.get("name"), _outcome(c)) for c in cases])


def _outcome(case):
    for child in case:
        if child.tag in ("failure", "error", "skipped"):
            xfailed = child.get("type") == "pytest.xfail"
            return "xfailed" if xfailed else {"failure": "failed"}.get(child.tag, child.tag)
    return "passed"
