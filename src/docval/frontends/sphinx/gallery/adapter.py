"""Every use of sphinx-gallery's private names. The tests in `test_private.py` pin them."""

from __future__ import annotations

import ast
import codeop
import contextlib
import functools
import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from sphinx_gallery import backreferences, gen_rst, py_source_parser, scrapers, utils

from docval.frontends.sphinx.gallery.recording import Recording
from docval.sources.source import read_source
from docval.worker.importing import when_imported

if TYPE_CHECKING:
    from sphinx.application import Sphinx

_GRAPH = re.compile(r"^[ \t]*\.\. autograd-graph::.*\n?", re.MULTILINE)

Conf = dict[str, Any]
#: The arguments of `generate_file_rst`: file name, target folder, source folder, settings.
PageMaker = Callable[[str, Path, Path, Conf], Any]


@contextlib.contextmanager
def _replaced(module: ModuleType = gen_rst, /, **functions: object) -> Iterator[None]:
    originals = {name: getattr(module, name) for name in functions}
    vars(module).update(functions)
    try:
        yield
    finally:
        vars(module).update(originals)


def _decoding_as_python() -> contextlib.AbstractContextManager[None]:
    """sphinx-gallery reads only UTF-8, and takes a byte-order mark for a syntax error."""

    def parse_source_file(file: Path) -> tuple[ast.Module | None, str]:
        text = read_source(Path(file)).text
        try:
            return ast.parse(text), text
        except SyntaxError:
            return None, text

    return _replaced(py_source_parser, parse_source_file=parse_source_file)


def parse(script: Path) -> tuple[dict[str, Any], list[Any]]:
    """A script's own settings and its blocks. Raises whatever would end the build."""
    with _decoding_as_python():
        file_conf, blocks = py_source_parser.split_code_and_text_blocks(script)
    gen_rst.extract_intro_and_title(script.name, blocks[0].content)
    for block in blocks:
        py_source_parser.remove_ignore_blocks(block.content)
    return file_conf, blocks


# In the Sphinx process


class Section(NamedTuple):
    """One folder of examples."""

    source: Path
    target: Path
    #: The texts in its index page.
    headers: list[Path]
    scripts: list[Path]


def find_sections(conf: Conf) -> Iterator[Section]:
    from sphinx_gallery.gen_gallery import get_subsections

    root = Path(conf["src_dir"])
    sources, targets = (
        conf[key] if isinstance(conf[key], list) else [conf[key]]
        for key in ("examples_dirs", "gallery_dirs")
    )
    for source, target in zip(sources, targets, strict=False):
        if not (root / source).is_dir():
            continue  # sphinx-gallery says so.
        top = Path(os.path.normpath(root / source))
        names = get_subsections(root, top, conf, bool(_headers([top], conf)))
        for name in ["", *names]:
            files = sorted(utils._collect_gallery_files([top / name], conf))
            shown = [top / name] if name else [top, *(top / each for each in names)]
            yield Section(
                top / name,
                root / target / name,
                _headers(shown, conf) if _headers(shown[:1], conf) else [],
                [top / name / file for file in files if file.endswith(".py")],
            )


def _headers(folders: list[Path], conf: Conf) -> list[Path]:
    found = (gen_rst._get_gallery_header(folder, conf, raise_error=False) for folder in folders)
    return [Path(header) for header in found if header]


def is_expected_to_fail(script: Path, conf: Conf) -> bool:
    paths = conf["expected_failing_examples"]
    return script.resolve() in {Path(conf["src_dir"], path).resolve() for path in paths}


def for_worker(conf: Conf) -> Conf:
    from sphinx_gallery.gen_gallery import DefaultResetArgv

    changes: Conf = {"abort_on_example_error": False}
    if isinstance(conf["reset_argv"], DefaultResetArgv):  # Unpickling it would import Sphinx.
        changes["reset_argv"] = lambda conf, variables: []
    return {**conf, **changes}


def take_over(app: Sphinx, around: Callable[[Callable[[], None]], None]) -> None:
    """Have `around` call the step that generates the galleries, and drop the one that judges them.

    The latter raises, which would hide docval's exit status behind a traceback.
    """
    from sphinx_gallery.gen_gallery import generate_gallery_rst, summarize_failing_examples

    for listeners in list(app.events.listeners.values()):
        for listener in list(listeners):
            if listener.handler in (generate_gallery_rst, summarize_failing_examples):
                app.disconnect(listener.id)
    # Just ahead of the default priority, since other extensions read the generated pages.
    app.connect("builder-inited", lambda _: around(lambda: generate_gallery_rst(app)), priority=499)


@contextlib.contextmanager
def making_pages_with(maker: Callable[..., Any]) -> Iterator[None]:
    """`maker` gets sphinx-gallery's own `PageMaker`, then that function's arguments."""
    bound = functools.partial(maker, gen_rst.generate_file_rst)
    notebook = functools.partial(_notebook_without_graphs, gen_rst.jupyter_notebook)
    with _replaced(generate_file_rst=bound, jupyter_notebook=notebook), _decoding_as_python():
        yield


def _notebook_without_graphs(make: Callable[..., Any], blocks: list[Any], *rest: Any) -> Any:
    """A notebook would show the directive as it is written."""
    kept = (
        block._replace(content=_GRAPH.sub("", block.content)) if block.type == "text" else block
        for block in blocks
    )
    return make([block for block in kept if block.content.strip()], *rest)


def playing(
    recording: Recording, draw: Callable[[str], bytes | None]
) -> contextlib.AbstractContextManager[None]:
    """While this holds, sphinx-gallery takes a script's results from the recording.

    `draw` turns its graph into a PNG: the thumbnail of a page that has no figure and chose none.
    """
    original = gen_rst.save_thumbnail

    def save_thumbnail(template: Path, file: Path, variables: Any, own: Conf, conf: Conf) -> None:
        chosen = recording.figures or {"thumbnail_number", "thumbnail_path"} & own.keys()
        with tempfile.NamedTemporaryFile(suffix=".png", buffering=0) as picture:
            if recording.graph and not chosen and (png := draw(recording.graph)):
                picture.write(png)
                own = {**own, "thumbnail_path": picture.name}
            original(template, file, variables, own, conf)

    def execute_script(blocks: list[Any], variables: dict[str, Any], *_: Any) -> Any:
        variables.update(example_globals={}, memory_delta=recording.megabytes)
        for _number in range(recording.figures):
            next(variables["image_path_iterator"])
        if recording.error is not None:
            variables["formatted_exception"] = recording.error
        else:
            variables["passing"] = True
            checksum = utils.get_md5sum(variables["target_file"], mode="t")
            Path(variables["target_file"] + ".md5").write_text(checksum)
        missing = [""] * (len(blocks) - len(recording.outputs))
        return [*recording.outputs, *missing], recording.seconds

    return _replaced(
        execute_script=execute_script,
        save_thumbnail=save_thumbnail,
        identify_names=lambda *_: json.loads(recording.names or "{}"),
        clean_modules=lambda *_: None,
    )


# In a worker


class Stage:
    """sphinx-gallery's side of one run: resetters, scrapers and the reST of each output."""

    def __init__(self, script: Path, target: Path, conf: Conf, namespace: dict[str, Any]) -> None:
        self._script, self._conf, self._namespace = script, conf, namespace
        with _decoding_as_python():
            parts = py_source_parser.split_code_and_text_blocks(script, return_node=True)
        self._file_conf, self.blocks, self._tree = parts
        namespace["__doc__"] = ""  # The page shows it already, and many scripts print it.
        template = target / "images" / f"sphx_glr_{script.stem}_{{0:03}}.png"
        self._variables: dict[str, Any] = {
            "image_path_iterator": scrapers.ImagePathIterator(template),
            "src_file": str(script),
            "target_file": str(target / script.name),
            "example_globals": namespace,
            "fake_main": SimpleNamespace(),
            "memory_delta": [],
        }
        self._call_memory, _ = gen_rst._get_call_memory_and_base(conf)
        self._baseline = self._peak = 0.0

    @property
    def figures(self) -> int:
        return len(self._variables["image_path_iterator"])

    @property
    def megabytes(self) -> float:
        return self._peak - self._baseline

    def begin(self, stack: contextlib.ExitStack) -> None:
        logging.getLogger("sphinx").addHandler(logging.NullHandler())
        logging.getLogger("sphinx").propagate = False
        gen_rst._get_callables(self._conf, "image_scrapers")  # Some set themselves up on import.
        resetters = self._conf["reset_modules"]
        if self._conf["reset_modules_order"] != "after" and _names_first(resetters, "matplotlib"):
            # It imports pyplot, which takes longer than many scripts do.
            alone = {**self._conf, "reset_modules": resetters[:1]}
            reset = functools.partial(scrapers.clean_modules, alone, self._script.name, "before")
            stack.enter_context(when_imported("matplotlib", reset))
            resetters = resetters[1:]
        self._reset("before", resetters)
        (reset_argv,) = gen_rst._get_callables(self._conf, "reset_argv")
        sys.argv = [str(self._script), *reset_argv(self._conf, self._variables)]
        self._baseline = self._peak = self._call_memory(lambda: None)[0]

    def measure(self, run: Callable[[], None]) -> None:
        pending = [run]  # memory_profiler may call its function more than once.
        used, _ = self._call_memory(lambda: pending.pop()() if pending else None)
        self._peak = max(self._peak, used)

    def show(self, block: Any, text: str, value: list[object]) -> tuple[str, str | None]:
        """The reST for a block that printed `text` and ended in `value`, if that list has one.

        Also gives the traceback of a scraper that failed.
        """

        def replay(*_: Any, **__: Any) -> tuple[bool, float]:
            sys.stdout.write(text)
            return bool(value), 0.0

        self._variables["execute_script"] = True
        if value:
            self._namespace["___"] = value[0]
        conf, hooks = self._conf, self._conf["image_scrapers"]
        if "matplotlib" not in sys.modules and _names_first(hooks, "matplotlib"):
            conf = {**conf, "image_scrapers": hooks[1:]}  # There can be no figure.
        with _replaced(_exec_and_get_memory=replay):
            rst = gen_rst.execute_code_block(
                codeop.Compile(), block, self._namespace, self._variables, conf, self._file_conf
            )
        self._namespace.pop("___", None)
        return rst, self._variables.pop("formatted_exception", None)

    def end(self) -> str:
        """Gives the names that the script used, as JSON."""
        blocks, _ = gen_rst._clean_script_blocks(self._conf, py_source_parser, self.blocks, [])
        names = backreferences.identify_names(
            blocks,
            backreferences._make_ref_regex(self._conf["default_role"]),
            self._namespace if self._conf["inspect_global_variables"] else None,
            self._tree,
        )
        self._reset("after", self._conf["reset_modules"])
        return json.dumps(names)

    def _reset(self, when: str, resetters: object) -> None:
        if self._conf["reset_modules_order"] in (when, "both"):
            scrapers.clean_modules(
                {**self._conf, "reset_modules": resetters}, self._script.name, when
            )


def _names_first(hooks: object, name: str) -> bool:
    return isinstance(hooks, list | tuple) and list(hooks[:1]) == [name]


def traceback_rst(traceback: str) -> str:
    code = gen_rst.codestr2rst(traceback, lang="pytb")
    return f"\n.. rst-class:: sphx-glr-script-out\n\n{code}\n\n\n\n"
