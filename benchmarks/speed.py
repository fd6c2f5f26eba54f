"""docval's time and memory beside its peers', in one run: `make bench`.

    python benchmarks/speed.py [--repeat N] [PART]...

Runs on Linux, on two cores, with the corpora that `constraints.txt` pins. docval has every default
check on. The tools take turns, and the medians are compared. Each part's rows are kept in
`benchmarks/results/`. With no part named, those that this source has rows for do not run again.
"""

import argparse
import contextlib
import hashlib
import itertools
import json
import os
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from corpora import check_out
from measuring import measure, memory_of, start
from planted_faults import functions_in, with_first_line

REPOSITORY = Path(__file__).parents[1]
RESULTS = REPOSITORY / "benchmarks" / "results"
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
PAGE = """
>>> import torch, torchmetrics
>>> torchmetrics.SumMetric()(torch.tensor([{0}.0]))
tensor({0}.)
"""
WATCH_ROUNDS = 200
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
        self.rows = []

    def row(self, work, ours, theirs, unit, most):
        ratio, digits = ours / theirs, 2 if ours < 10 else 1
        self.verdict(
            work,
            f"{ours:,.{digits}f} {unit}",
            f"{theirs:,.{digits}f} {unit}",
            f"{ratio:.2f}",
            f"≤ {most}",
            ratio <= most,
        )

    def verdict(self, work, ours, theirs, ratio, target, met):
        cells = work, ours, theirs, ratio, target, "yes" if met else "NO"
        self.rows.append(f"| {' | '.join(map(str, cells))} |")
        print(self.rows[-1])

    def median(self, run):
        return statistics.median(run() for _ in range(self.repeat))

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
    uncached = [*CHECK, *ours, "--no-cache"]
    seconds, peer_seconds, unrecorded = bench.race(
        lambda: cold(folder, *ours),
        lambda: measure(peer, folder),
        lambda: measure(uncached, folder),
    )
    bench.row("torchmetrics, cold", seconds, peer_seconds, "s", 0.7)
    bench.row(
        "The same, against `--no-cache`, which notes no calls", seconds, unrecorded, "s", 1.05
    )
    memory = cold(folder, *ours, with_memory=True).memory
    bench.row(
        "torchmetrics, memory", memory, measure(peer, folder, with_memory=True).memory, "MB", 1
    )


def edits(bench, folder):
    check_out("torchmetrics", folder)
    ours, peer = ["torchmetrics", "page.rst", "--seed", "42"], [*PEER, "torchmetrics"]
    page = folder / "page.rst"
    page.write_text(PAGE.format(0))
    (peer_seconds,) = bench.race(lambda: measure(peer, folder))
    peer_memory = measure(peer, folder, with_memory=True).memory

    def check():
        return measure([*CHECK, *ours], folder, statuses=[0])

    # Only passes are cached, so leave out the modules with a failure.
    cold(folder, *ours)
    failed = [e["path"] for e in report_in(folder)["examples"] if e["status"] == "failed"]
    (folder / "pyproject.toml").write_text(f"[tool.docval]\nexclude = {json.dumps(failed)}\n")
    check()
    (seconds,) = bench.race(check)
    bench.row("torchmetrics, nothing changed", seconds, peer_seconds, "s", 0.05)
    imports = measure(["-X", "importtime", *CHECK, *ours], folder).output
    # A run with nothing to do has no reason to start a server, which is where torch would be.
    clean = not re.search(r"\| +(torch|docval\.pool\.pool)$", imports, re.M) and not reran(folder)
    bench.verdict(
        "… imports torch or starts a worker", "no" if clean else "yes", "", "", "no", clean
    )

    module = folder / "torchmetrics/regression/mse.py"
    call = ">>> mean_squared_error({}, {})".format
    module.write_text(module.read_text().replace(call("preds", "target"), call("target", "preds")))
    seconds, count = check().seconds, len(reran(folder))
    bench.verdict(
        "One docstring edited", f"{count} run, {seconds:.1f} s", "", "", "1 run", count == 1
    )

    # Functions that hold an example which runs, so that each edit reaches at least one.
    left_out = {e["path"] for e in report_in(folder)["examples"] if e["status"] != "passed"}
    left_out.update(failed)
    candidates = [
        (file, name)
        for file in sorted(folder.glob("torchmetrics/**/*.py"))
        if str(file.relative_to(folder)) not in left_out
        for name, docstring in functions_in(file)
        if ">>>" in docstring and "." not in name
    ]
    chance, numbers, shares = random.Random(0), itertools.count(1), []

    def edit_function():
        file, name = chance.choice(candidates)
        file.write_text(with_first_line(file.read_text(), name, f"_edit = {next(numbers)}"))

    def edit_page():
        page.write_text(PAGE.format(next(numbers)))

    def after_an_edit():
        edit_function()
        seconds = check().seconds
        shares.append(100 * len(reran(folder)) / len(report_in(folder)["examples"]))
        return seconds

    seconds = bench.median(after_an_edit)
    bench.row("torchmetrics, one function edited", seconds, peer_seconds, "s", 0.25)
    most = max(shares)
    bench.verdict("… examples run, at most", f"{most:.1f}%", "", "", "< 5%", most < 5)

    with watching(folder, *ours) as (process, save):
        save(edit_function)  # Everything was cached, so this one starts the server.
        seconds = bench.median(lambda: save(edit_function))
        bench.row("The same under `watch`, from save to verdict", seconds, peer_seconds, "s", 0.15)
        sizes = []
        for number in range(WATCH_ROUNDS):
            save(edit_page if number % 10 else edit_function, pause=0.2)
            sizes.append(memory_of(process) / 1e6)
        first, last = statistics.median(sizes[10:30]), statistics.median(sizes[-20:])
        bench.row("`watch`, memory between rounds", max(sizes), peer_memory, "MB", 1)
        bench.row(f"… after {WATCH_ROUNDS} rounds, against the first", last, first, "MB", 1.05)


def page(bench, folder):
    check_out("torchmetrics", folder)
    ours, numbers = ["page.rst", "--seed", "42"], itertools.count()

    def edit():
        (folder / "page.rst").write_text(PAGE.format(next(numbers)))

    def check():
        edit()
        return measure([*CHECK, *ours], folder, statuses=[0]).seconds

    check()
    check_seconds = bench.median(check)
    with watching(folder, *ours) as (_, save):
        save(edit)  # The page was cached, so this one starts the server.
        seconds = bench.median(lambda: save(edit))
    bench.row("One page edited under `watch`, against `check`", seconds, check_seconds, "s", 0.2)


@contextlib.contextmanager
def watching(folder, *arguments):
    """Gives the process, and a function that times an edit until its report is there."""
    report = folder / "report.json"

    def give_up(reason):
        sys.exit(f"{reason}:\n{(folder / 'watch.log').read_text()[-3000:]}")

    def wait():
        while not report.exists():
            if process.poll() is not None:
                give_up("watch ended")
            time.sleep(0.005)

    def save(edit, pause=5):
        time.sleep(pause)  # As a person would. `watch` meanwhile imports libraries for next time.
        report.unlink()
        began = time.perf_counter()
        edit()
        wait()
        seconds = time.perf_counter() - began
        if not reran(folder) or any(e["status"] == "failed" for e in report_in(folder)["examples"]):
            give_up("a round of watch ran nothing, or failed")
        return seconds

    report.unlink(missing_ok=True)
    command = ["watch" if word == "check" else word for word in CHECK]
    with (folder / "watch.log").open("w") as log:
        process = start([*command, *arguments], folder, log)
    try:
        wait()
        yield process, save
    finally:
        process.terminate()
        process.wait()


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
    bench.row("torch, cold", *times, "s", 0.8)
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


PARTS = {part.__name__: part for part in (torchmetrics, edits, page, kornia, torch, gallery, scale)}


def stamp(repeat):
    """Changes with whatever the figures depend on in this repository."""
    files = [*REPOSITORY.glob("src/**/*.py"), *REPOSITORY.glob("benchmarks/*.py")]
    content = b"".join(
        file.read_bytes() for file in sorted([*files, REPOSITORY / "constraints.txt"])
    )
    return f"<!-- medians of {repeat}, source {hashlib.sha256(content).hexdigest()[:12]} -->"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--repeat", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    sys.stdout.reconfigure(line_buffering=True)
    RESULTS.mkdir(exist_ok=True)
    print("| Work | docval | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    heading, missed = stamp(options.repeat), False
    for name in options.parts or PARTS:
        file = RESULTS / f"{name}.md"
        kept = file.read_text().splitlines() if file.exists() and not options.parts else []
        if kept[:1] == [heading]:
            rows = kept[1:]
            print(*rows, sep="\n")
        else:
            bench = Bench(options.repeat)
            with tempfile.TemporaryDirectory() as folder:
                PARTS[name](bench, Path(folder))
            rows = bench.rows
            file.write_text("\n".join([heading, *rows, ""]))
        missed |= any(row.endswith("| NO |") for row in rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
