"""`docval fix` leaves a file proved or as it was, and still its owner's."""

import os
import signal
import sys

import pytest

from docval.core.config import Settings
from docval.core.files import overwrite, write_atomically
from docval.fix.fixtures import SecondOpinion
from docval.fix.repair import repair
from docval.sources.rewrite.prose import authors_text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_recheck_puts_the_old_text_back(project, request, number):
    default = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    before = signal.signal(number, default)
    request.addfinalizer(lambda: signal.signal(number, before))
    page = project.write("a.rst", ">>> 1 + 1\n3\n")
    settings = Settings(project.root)
    seen = []

    def check(session, examples):
        seen.append(page.read_text())
        if len(seen) > 1:
            signal.raise_signal(number)
        return session.check(examples)

    with pytest.raises((KeyboardInterrupt, SystemExit)):
        repair(
            settings,
            [],
            lambda session: session.collect([page], []),
            check,
            SecondOpinion(settings, {}),
            write=True,
        )
    assert seen[1] == ">>> 1 + 1\n2\n"
    assert page.read_text() == ">>> 1 + 1\n3\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write another user's file")
def test_a_file_keeps_its_owner(tmp_path):
    file = tmp_path / "a.rst"
    file.write_text("old")
    os.chown(file, 1234, 5678)
    write_atomically(file, b"new")
    assert (file.stat().st_uid, file.stat().st_gid, file.read_text()) == (1234, 5678, "new")


@pytest.mark.parametrize("new", [b"s", b"a longer text"])
def test_hard_links_stay_one_file(tmp_path, new):
    (file := tmp_path / "a.rst").write_text("old")
    os.link(file, other := tmp_path / "b.rst")
    overwrite(file, new)
    assert file.samefile(other) and other.read_bytes() == new


@pytest.mark.parametrize(
    ("stale", "new"),
    [
        ("2\nReturns:\n    The sum.", "2"),
        ("2\nReturns\n-------\nint", "3"),
        ("2\n:returns: the sum", "1\n2"),
        ("old text\nNote that this is slow", "new text"),
        ("tensor([1, 2)\nThe gradient flows through", "tensor([1, 2])"),
        ("3  # one more than before", "2"),
        ("3 (roughly)", "2"),
        ("(tensor([[1, 2],  # the state\n        [3, 4]]), 1)", "tensor([1])"),
        ("3\n# the count", "2"),
        ("tensor([[1, 2],\n        [3, 4]])  <- transposed", "tensor([[1, 3],\n        [2, 4]])"),
        ("tensor([1]) is the result", "tensor([2])"),
        ("loss 0.3  # should fall", "loss 0.2"),
        ("This sets the seed.", ""),
        ("This gives the sum.", "2"),
        ("3\nassert x == 4", "4"),
        ("3\ny = 2", "4"),
        ("3\nmodel.eval()", "4"),
    ],
)
def test_the_authors_text_in_a_claim_is_recognised(stale, new):
    assert authors_text(stale, new) is not None


@pytest.mark.parametrize(
    ("stale", "new"),
    [
        ("3", ""),
        ("hello", "3"),
        ("a\nb\nc", "a"),
        ("good morning to you", "farewell"),
        ("epoch 1 loss 0.5\nepoch 2 loss 0.4\nepoch 3 loss 0.3", "epoch 1 loss 0.7"),
        ("tensor([[1, 2],\n        [3, 4]], grad_fn=<AddBackward0>)", "tensor(1)"),
        ("tensor(1)\ntensor(2)", "tensor(3)"),
        ("Net(\n  (fc): Linear(in_features=2, bias=True)\n  (act): ReLU()\n)", "Net()"),
        ("{'a word': 1,\n 'two more words': 2}", "{}"),
        ("'a # b c'", "'d'"),
        ("(1, 2) (3, 4)", "(1, 3) (3, 4)"),
        ("# heading one", "# heading two"),
        ("name  size\na     1", "name  count\na     2"),
        ("ValueError: bad value (got 3)", "ValueError: too small (got 3)"),
    ],
)
def test_a_stale_output_is_not_taken_for_the_authors_text(stale, new):
    assert authors_text(stale, new) is None


def test_fix_leaves_what_it_would_spoil_and_mends_the_rest(project, tmp_path):
    project.configure('scope = "all"')
    pages = {
        "section.rst": ">>> 1 + 1\n2\nReturns:\n    The sum, as a whole number.\n",
        "marked.md": "```python\nx = 2\nprint(x)\n>>> 3\nassert x == 2\n```\n",
        "fragment.md": "```python\nimport os\nos.environ['K'] = YOURS\n```\n\n"
        "```python\nprint(os.getenv('K'))  # Out: yours\n```\n",
        "skip.rst": ">>> import decimal\n>>> decimal.setcontext(mine)  # doctest: +SKIP\n"
        ">>> decimal.getcontext().prec\n3\n",
        "python.rst": ">>> import sys\n>>> sys.executable\n'/opt/me/python'\n",
        "home.rst": ">>> import os\n>>> os.path.expanduser('~/.cache')\n'/home/me/.cache'\n",
    }
    for name, text in pages.items():
        project.write(name, text)
    stale = project.write(
        "stale.rst", ">>> x = 1\n>>> x  # doctest: +SKIP\n7\n>>> f'/api/v{x}'\n'/api/v0'\n"
    )
    run = project.docval("fix", env={"HOME": str(tmp_path.parent / "home")})
    marked = (project.root / "marked.md").read_text()
    assert marked.endswith("\nassert x == 2\n```\n") and pages.pop("marked.md")
    assert {name: (project.root / name).read_text() for name in pages} == pages, run.output
    assert stale.read_text().endswith("'/api/v1'\n") and sys.executable not in run.output
