"""docval's time and memory beside its peers', in one run: `make bench`.

    python benchmarks/speed.py [--repeat N] [SECTION]...

Runs on Linux, on two cores, with the corpora that `constraints.txt` pins. docval has every default
check on. With --repeat, the tools take turns and the medians are compared.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from corpora import check_out
from measuring import measure

REPOSITORY = Path(__file__).parents[1]
CHECK = ["-P", "-m", "docval", "check", "--json", "report.json"]
PEER = ["-m", "pytest", "-q", "--tb=no", "-p", "no:docval", "--doctest-plus", "-n", "2"]
TORCH_SETUP = "import torch; from torch import nn; import torch.nn.functional as F"

# xdoctest as PyTorch configures it, counting the outputs and errors that it compares.
XDOCTEST = f"""
import torch, xdoctest
from xdoctest import checker, doctest_example

compared = []
def counting(compare):
    return lambda *arguments, **options: compared.append(1) or compare(*arguments, **options)
checker.check_got_vs_want = counting(checker.check_got_vs_want)
checker.check_exception = counting(checker.check_exception)
config = doctest_example.DoctestConfig()
config.update(global_exec={TORCH_SETUP!r}, default_runtime_state={{"IGNORE_WHITESPACE": True}})
options = dict(command="all", argv=[], style="google", analysis="auto", verbose=0, config=config)
xdoctest.doctest_module(torch.__path__[0], **options)
print("claims", len(compared))
"""
GALLERY_CONF = """
extensions = {extensions}
sphinx_gallery_conf = dict(examples_dirs="../examples", gallery_dirs="gallery")
"""
TRAINING_SCRIPT = '''"""
Fitting a curve, {number}
==================
"""
import matplotlib.pyplot as plt
import torch

torch.manual_seed({number})
x = torch.linspace(-3, 3, 256)[:, None]
model = torch.nn.Sequential(torch.nn.Linear(1, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

# %%
# Train.
for _ in range(1000):
    optimizer.zero_grad()
    loss = (model(x) - x.sin()).square().mean()
    loss.backward()
    optimizer.step()
print(loss.item() < 0.05)  # Out: True

# %%
# Plot.
plt.plot(x, model(x).detach())
'''
FUNCTION = '''
def f{0}(x):
    """
    >>> y = f{0}(1)
    >>> y
    {1}
    """
    return x + {0}
'''


class Bench:
    def __init__(self, repeat):
        self.repeat = repeat
        self.missed = 0

    def row(self, work, ours, theirs, unit, most):
        ratio = ours / theirs
        self.verdict(
            work,
            f"{ours:,.1f} {unit}",
            f"{theirs:,.1f} {unit}",
            f"{ratio:.2f}",
            f"≤ {most}",
            ratio <= most,
        )

    def verdict(self, work, ours, theirs, ratio, target, met):
        self.missed += not met
        print(f"| {work} | {ours} | {theirs} | {ratio} | {target} | {'yes' if met else 'NO'} |")

    def race(self, *runners):
        """The median seconds of each, run in turns."""
        rounds = [[runner() for runner in runners] for _ in range(self.repeat)]
        for measurement in rounds[-1]:
            print(f"  {measurement.last_line}", file=sys.stderr)
        return [
            statistics.median(m.seconds for m in column) for column in zip(*rounds, strict=True)
        ]


def cold(folder, *arguments, **options):
    shutil.rmtree(folder / ".docval_cache", ignore_errors=True)
    return measure([*CHECK, *arguments], folder, **options)


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def reran(folder):
    return [example["id"] for example in report_in(folder)["examples"] if not example["cached"]]


def torchmetrics(bench, folder):
    check_out("torchmetrics", folder)
    ours, peer = ["torchmetrics", "--seed", "42"], [*PEER, "torchmetrics"]
    seconds, peer_seconds = bench.race(lambda: cold(folder, *ours), lambda: measure(peer, folder))
    bench.row("torchmetrics, cold", seconds, peer_seconds, "s", 0.9)
    memory = cold(folder, *ours, with_memory=True).memory
    bench.row(
        "torchmetrics, memory", memory, measure(peer, folder, with_memory=True).memory, "MB", 1
    )

    # Only passes are cached, so leave out the modules with a failure.
    failed = [e["path"] for e in report_in(folder)["examples"] if e["status"] == "failed"]
    (folder / "pyproject.toml").write_text(f"[tool.docval]\nexclude = {json.dumps(failed)}\n")
    page = folder / "page.rst"
    page.write_text(">>> import torchmetrics\n>>> 1 + 1\n2\n")
    ours.insert(0, page.name)
    cold(folder, *ours, statuses=[0])
    (seconds,) = bench.race(lambda: measure([*CHECK, *ours], folder, statuses=[0]))
    bench.row("torchmetrics, nothing changed", seconds, peer_seconds, "s", 0.15)
    imports = measure(["-X", "importtime", *CHECK, *ours], folder).output
    # A run with nothing to do has no reason to start a server, which is where torch would be.
    clean = not re.search(r"\| +(torch|docval\.run\.pool)$", imports, re.M) and not reran(folder)
    bench.verdict(
        "… imports torch or starts a worker", "no" if clean else "yes", "", "", "no", clean
    )

    module = folder / "torchmetrics/regression/mse.py"
    for what, file, old, new in (
        ("page", page, ">>> 1 + 1", ">>> 3 - 1"),
        (
            "docstring",
            module,
            ">>> mean_squared_error(preds, target)",
            ">>> mean_squared_error(target, preds)",
        ),
    ):
        file.write_text(file.read_text().replace(old, new))
        seconds = measure([*CHECK, *ours], folder, statuses=[0]).seconds
        count = len(reran(folder))
        bench.verdict(
            f"One {what} edited", f"{count} run, {seconds:.1f} s", "", "", "1 run", count == 1
        )


def kornia(bench, folder):
    check_out("kornia", folder)
    ours = ["kornia", "--offline", "--setup", "import numpy as np, torch, kornia"]
    times = bench.race(lambda: cold(folder, *ours), lambda: measure([*PEER, "kornia"], folder))
    bench.row("kornia, cold, `--offline`", *times, "s", 0.6)


def torch(bench, folder):
    (folder / "peer.py").write_text(XDOCTEST)
    peers = []

    def xdoctest():
        peers.append(measure(["peer.py"], folder, statuses=[0]))
        return peers[-1]

    times = bench.race(
        lambda: cold(folder, "-m", "torch", "--setup", TORCH_SETUP, "--offline"), xdoctest
    )
    bench.row("torch, cold", *times, "s", 1)
    claims = report_in(folder)["claims"]
    ours, theirs = (
        claims["by_value"] + claims["by_structure"],
        int(re.findall(r"claims (\d+)", peers[-1].output)[-1]),
    )
    bench.verdict(
        "torch, claims checked",
        f"{ours:,}",
        theirs,
        f"{ours / theirs:.1f}",
        "> 4",
        ours > 4 * theirs,
    )


def gallery(bench, folder):
    def build(*extensions):
        shutil.rmtree(folder / "docs", ignore_errors=True)
        shutil.rmtree(folder / ".docval_cache", ignore_errors=True)
        (folder / "docs").mkdir()
        conf = GALLERY_CONF.format(extensions=["sphinx_gallery.gen_gallery", *extensions])
        (folder / "docs/conf.py").write_text(conf)
        (folder / "docs/index.rst").write_text("Home\n====\n\n.. toctree::\n\n   gallery/index\n")
        return measure(["-m", "sphinx", "-M", "html", "docs", "docs/_build"], folder, statuses=[0])

    (folder / "pyproject.toml").touch()
    shutil.copytree(REPOSITORY / "examples", folder / "examples")
    scripts = list(folder.glob("examples/plot_*.py"))
    times = bench.race(lambda: build("docval"), build)
    bench.row(f"docval's gallery, {len(scripts)} scripts that only print, cold", *times, "s", 1)
    for script in scripts:
        script.unlink()
    for number in range(10):
        (folder / f"examples/plot_{number}.py").write_text(TRAINING_SCRIPT.format(number=number))
    times = bench.race(lambda: build("docval"), build)
    bench.row("A gallery of 10 scripts that train and plot, cold", *times, "s", 1)


def scale(bench, folder):
    for name, modules in (("small", 20), ("large", 200)):
        (folder / name).mkdir()
        (folder / name / "__init__.py").touch()
        for module in range(modules):
            text = "\n".join(FUNCTION.format(number, number + 1) for number in range(50))
            (folder / name / f"m{module}.py").write_text(text)
    times = bench.race(
        lambda: cold(folder, "large", statuses=[0]), lambda: cold(folder, "small", statuses=[0])
    )
    bench.row("10,000 examples against 1,000", *times, "s", 11)
    memory = cold(folder, "large", with_memory=True).parent_memory
    bench.verdict(
        "10,000 examples, the parent's memory", f"{memory:.0f} MB", "", "", "< 300 MB", memory < 300
    )


SECTIONS = {section.__name__: section for section in (torchmetrics, kornia, torch, gallery, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--repeat", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"no such section: {', '.join(unknown)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    sys.stdout.reconfigure(line_buffering=True)
    bench = Bench(options.repeat)
    print("| Work | docval | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for name in options.sections or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](bench, Path(folder))
    return int(bench.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
