import runpy
import shutil
from pathlib import Path

import pytest
import torch
from autograd_pages import needs_torch
from support import Project

GALLERY = Path(__file__).parents[2] / "examples"
SCRIPTS = sorted(GALLERY.glob("plot_*.py"))
WRONG = "plot_wrong_backward.py"

pytestmark = needs_torch("2.13")  # The pages quote its messages.


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gallery") / "project")
    for file in SCRIPTS:
        shutil.copy(file, project.root)
    unmarked = (GALLERY / WRONG).read_text().replace("  # docval: +NOTE(gradient)\n", "\n")
    project.write("plot_unmarked.py", unmarked)
    return project.check(".")


def test_each_page_holds_and_only_cuda_is_skipped(run):
    expected = {file.name: "passed" for file in SCRIPTS} | {"plot_unmarked.py": "failed"}
    large = run.examples["plot_large_cuda_tensor.py"]
    if not torch.cuda.is_available() or torch.cuda.mem_get_info()[1] < 12 * 2**30:
        expected[large["id"]] = "partial"
        assert "CUDA" in large["reason"]
    assert run.statuses == expected, run.output


def test_the_wrong_backward_is_caught_in_the_words_that_its_page_quotes(run):
    (finding,) = run.findings()
    assert (finding["code"], finding["path"]) == ("gradient", "plot_unmarked.py")
    page = (GALLERY / WRONG).read_text()
    for line in [finding["message"], *finding["detail"].splitlines()]:
        assert f"#    {line}\n" in page


@pytest.mark.parametrize("file", SCRIPTS, ids=lambda file: file.name)
def test_each_page_runs_without_docval(file, capsys):
    runpy.run_path(str(file), run_name="__main__")
    assert capsys.readouterr().out
