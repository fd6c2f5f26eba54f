"""docval's time and memory beside its peers', in one run: `make bench`.

    python benchmarks/speed.py [--repeat N] [PART]...

Runs on Linux, on two cores, with the corpora that `constraints.txt` pins. docval has every default
check on. The tools take turns, and the medians are compared. Each part's rows are kept in
`benchmarks/results/`. With no part named, those that this source has rows for do not run again.
Most parts are one row, so `make bench BENCHOPTS=torch` runs that row alone.
"""

import argparse
import compileall
import contextlib
import hashlib
import itertools
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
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
#: Each step draws, and the page ends with a claim that no seed makes true.
RANDOM_PAGE = """
>>> import torch
>>> model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
>>> for _ in range(1000):
...     loss = model(torch.randn(64, 8)).square().mean()
...     loss.backward()
>>> model(torch.randn(3, 8)).flatten().detach(){}
"""
#: The same, but its slow part comes before its first draw.
LATE_RANDOM_PAGE = """
>>> import torch
>>> table = torch.eye(500)
>>> for _ in range(800):
...     table = table @ table
>>> torch.randn(3){}
"""
#: The first release, which had fewer checks to make for each example.
FIRST_RELEASE = "8bb6fc8"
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
            print(
                f"  {measurement.last_line} ({measurement.cpu_seconds:.1f} s of CPU)",
                file=sys.stderr,
            )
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


OURS, THEIRS = ["torchmetrics", "page.rst", "--seed", "42"], [*PEER, "torchmetrics"]


def torchmetrics(bench, folder):
    check_out("torchmetrics", folder)
    times = bench.race(
        lambda: cold(folder, "torchmetrics", "--seed", "42"), lambda: measure(THEIRS, folder)
    )
    bench.row("torchmetrics, cold, against doctest-plus on two workers", *times, "s", 0.65)


def memory(bench, folder):
    check_out("torchmetrics", folder)
    ours = cold(folder, "torchmetrics", "--seed", "42", with_memory=True).memory
    bench.row(
        "torchmetrics, memory", ours, measure(THEIRS, folder, with_memory=True).memory, "MB", 1
    )


class Edited:
    """A checkout of torchmetrics with a full cache. Its few failures are known ones."""

    def __init__(self, folder):
        check_out("torchmetrics", folder)
        self.folder, self._numbers, self._chance = folder, itertools.count(), random.Random(0)
        self.edit_page()
        measure(["-P", "-m", "docval", "baseline", *OURS], folder)
        self.check()
        # Functions that hold an example which runs, so that each edit reaches at least one.
        left_out = {e["path"] for e in report_in(folder)["examples"] if e["status"] != "passed"}
        self._functions = [
            (file, name)
            for file in sorted(folder.glob("torchmetrics/**/*.py"))
            if str(file.relative_to(folder)) not in left_out
            for name, docstring in functions_in(file)
            if ">>>" in docstring and "." not in name
        ]

    def check(self):
        return measure([*CHECK, *OURS], self.folder, statuses=[0])

    def edit_function(self):
        file, name = self._chance.choice(self._functions)
        file.write_text(with_first_line(file.read_text(), name, f"_edit = {next(self._numbers)}"))

    def edit_page(self):
        (self.folder / "page.rst").write_text(PAGE.format(next(self._numbers)))


def edits(bench, folder):
    project, shares = Edited(folder), []

    def after_an_edit():
        project.edit_function()
        measurement = project.check()
        shares.append(100 * len(reran(folder)) / len(report_in(folder)["examples"]))
        return measurement

    unchanged, edited, peer = bench.race(
        project.check, after_an_edit, lambda: measure(THEIRS, folder)
    )
    bench.row("torchmetrics, nothing changed", unchanged, peer, "s", 0.05)
    imports = measure(["-X", "importtime", *CHECK, *OURS], folder).output
    # A run with nothing to do has no reason to start a server, which is where torch would be.
    clean = not re.search(r"\| +(torch|docval\.pool\.pool)$", imports, re.M) and not reran(folder)
    bench.verdict(
        "… imports torch or starts a worker", "no" if clean else "yes", "", "", "no", clean
    )

    bench.row("torchmetrics, one function edited", edited, peer, "s", 0.25)
    most = max(shares)
    bench.verdict("… examples run, at most", f"{most:.1f}%", "", "", "< 5%", most < 5)

    module = folder / "torchmetrics/regression/mse.py"
    call = ">>> mean_squared_error({}, {})".format
    module.write_text(module.read_text().replace(call("preds", "target"), call("target", "preds")))
    seconds, count = project.check().seconds, len(reran(folder))
    bench.verdict(
        "One docstring edited", f"{count} run, {seconds:.1f} s", "", "", "1 run", count == 1
    )


def watch(bench, folder):
    project = Edited(folder)
    edit_function, edit_page = project.edit_function, project.edit_page
    (peer_seconds,) = bench.race(lambda: measure(THEIRS, folder))
    peer_memory = measure(THEIRS, folder, with_memory=True).memory
    with watching(folder, *OURS) as (process, save):
        save(edit_function)  # Everything was cached, so this one starts the server.
        seconds = bench.median(lambda: save(edit_function))
        bench.row("One function edited under `watch`", seconds, peer_seconds, "s", 0.15)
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
        if not reran(folder) or any(
            e["status"] == "failed" and not e["known"] for e in report_in(folder)["examples"]
        ):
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
    bench.row("torch, cold, against xdoctest", *times, "s", 0.85)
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


def write_package(folder, modules, examples=None):
    """A package with 50 functions in each module, of which the first `examples` have one."""
    (folder / "lib").mkdir(parents=True)
    (folder / "pyproject.toml").touch()
    for module in range(modules):
        text = "\n".join(FUNCTION.format(number, number + 1) for number in range(50))
        has_examples = examples is None or 50 * module < examples
        (folder / f"lib/m{module}.py").write_text(text if has_examples else text.replace(">>>", ""))
    imports = "".join(f"from lib import m{module}\n" for module in range(modules))
    (folder / "lib/__init__.py").write_text("" if examples is None else imports)
    return folder


def trivial(bench, folder):
    project, release = write_package(folder / "project", 200), folder / "release"
    release.mkdir()
    archive = subprocess.check_output(["git", "archive", FIRST_RELEASE, "src"], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
    compileall.compile_dir(release, quiet=2)
    times = bench.race(
        lambda: cold(project, statuses=[0]),
        lambda: cold(project, statuses=[0], variables={"PYTHONPATH": str(release / "src")}),
    )
    bench.row(f"10,000 trivial examples, against {FIRST_RELEASE}", *times, "s", 1)


def failing(bench, folder):
    """The time of the example's runs alone, without that of importing torch."""
    (folder / "pyproject.toml").touch()

    def seconds(text, status):
        (folder / "page.rst").write_text(text)
        cold(folder, "page.rst", statuses=[status])
        return report_in(folder)["examples"][0]["seconds"]

    for when, text in (("throughout", RANDOM_PAGE), ("after its slow part", LATE_RANDOM_PAGE)):
        ours = bench.median(partial(seconds, text.format("\ntensor([0.1000, 0.2000])"), 1))
        once = bench.median(partial(seconds, text.format(""), 0))
        bench.row(f"A failing page that draws {when}, against one run of it", ours, once, "s", 4)


def scale(bench, folder):
    def page(name, statements):
        (folder / name).mkdir()
        (folder / name / "pyproject.toml").write_text('[tool.docval]\nscope = "all"')
        code = "".join(f"x{number} = {number}\n" for number in range(statements))
        (folder / name / "page.md").write_text(f"```python\n{code}```\n")
        return folder / name

    def compare(work, *projects):
        start_up, small, large = bench.race(*(partial(cold, p, statuses=[0]) for p in projects))
        bench.row(f"{work}, less start-up", large - start_up, small - start_up, "s", 12)

    compare("10,000 statements against 1,000", *(page(f"s{n}", n) for n in (1, 1000, 10_000)))
    one = page("one", 1)
    packages = [write_package(folder / f"f{n}", n, examples=1000) for n in (20, 200)]
    compare("1,000 examples among 10,000 functions against 1,000", one, *packages)
    packages = [write_package(folder / f"e{n}", n) for n in (20, 200)]
    compare("10,000 examples against 1,000", one, *packages)
    peak = cold(packages[-1], with_memory=True).parent_memory
    bench.verdict(
        "10,000 examples, the parent's memory", f"{peak:.0f} MB", "", "", "< 300 MB", peak < 300
    )


PARTS = {
    part.__name__: part
    for part in (
        torchmetrics,
        torch,
        trivial,
        failing,
        edits,
        memory,
        scale,
        watch,
        page,
        kornia,
        gallery,
    )
}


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
