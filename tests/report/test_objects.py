"""Every report counts the documented objects, and no docstring without code as an example."""

from docval.core.config import Settings
from docval.core.model import Report, Result
from docval.core.sections import Section
from docval.report import html_page, json_file, markdown, objects
from docval.sources import discover, public

FILES = {
    "pkg/__init__.py": "from pkg._impl import offered\n",
    "pkg/_impl.py": 'def offered():\n    """Yes."""\ndef hidden():\n    """No."""\n',
    "pkg/ops.py": (
        'class Layer(\n    Base,\n):  # A remark.\n    r"""Yes."""\n    def forward(self):\n'
        '        """A method."""\ndef bare(x: int):\n    return "no"\ndef _own():\n    """No."""\n'
        "async def later():\r\n    'Yes.'\r\n"
    ),
    "pkg/test_ops.py": 'def test_it():\n    """No."""\n',
}


def test_objects_are_found_without_an_import_and_counted_in_each_report(tmp_path):
    (tmp_path / "pkg").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    settings = Settings(tmp_path)
    found = public.objects_in(discover.discover([tmp_path], settings), [], settings)
    assert [(it.name, it.line) for it in found] == [("offered", 1), ("Layer", 1), ("later", 11)]

    results = (
        Result("page", "page.md", 1, "passed", "page", functions={"pkg/_impl.py:offered": 1}),
        Result("forward", "pkg/ops.py", 6, "passed", sections=(Section("Args"),), basis="code"),
    )
    report = Report(results, objects=objects.account(found, results))
    tally = "3 documented and public, 1 called by an example or a test, 1 with a checked claim"
    assert markdown.counts(report) == (
        f"1 of 1 example passed. 1 of 1 docstring without an example passed. Objects: {tally}."
    )
    page = html_page.render(report, {})
    assert tally in page
    assert "<code>later</code>: never called, no checked claim" in page
    assert "<code>offered</code>: no checked claim" in page
    assert json_file.loads(json_file.dumps(report), "report").objects == report.objects
