"""One Sphinx build: the handlers of its events, and the state that they share."""

from __future__ import annotations

import atexit
import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment

from docval import __version__
from docval.core.config import Settings
from docval.core.digests import digest
from docval.core.model import Example, Result, Shard, UsageError
from docval.frontends.sphinx import (
    amendments,
    autoapi,
    decorate,
    messages,
    private,
    reading,
    report_page,
    settings,
)
from docval.frontends.sphinx.ledger import Ledger
from docval.frontends.sphinx.messages import logger
from docval.frontends.sphinx.site import REPORT_PAGE, Site, has_report_page
from docval.report import html_page
from docval.session import Session, exit_status, select_shard, write_reports
from docval.sources import public
from docval.sources.site import AUTOAPI

P = ParamSpec("P")
T = TypeVar("T")

#: The settings that change what is read from a page.
_READING = (
    "root",
    "paths",
    "exclude",
    "python_path",
    "scope",
    "code_blocks",
    "namespace",
    "dialect",
    "flags",
    "constants",
    "overrides",
    "peer",
)


def _exits_on_misuse(handler: Callable[P, T]) -> Callable[P, T]:
    """Sphinx shows any exception with a traceback and asks for a bug report; not so an exit."""

    @functools.wraps(handler)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return handler(*arguments, **keywords)
        except UsageError as error:
            logger.error("docval: %s", error)
            raise SystemExit(2) from None

    return guarded


class Build:
    def __init__(self, app: Sphinx) -> None:
        self._app = app
        self._settings = Settings(Path(app.confdir))
        self._session: Session | None = None
        self._seconds = 0.0
        self._warmed = False
        #: The examples of gallery pages, by docname.
        self._scripts: dict[str, Example] = {}
        self._originals: dict[str, list[Path]] = {}
        self._gallery_results: list[Result] = []
        self._plans: list[str] = []
        #: Those of the page being read, with the names that autodoc shows them under.
        self._docstrings: list[tuple[str, Example]] = []
        self._pasted: autoapi.Docstrings | None = None
        self._site: Site | None = None
        self._ledger = Ledger(Path(app.doctreedir), Path(app.outdir))

    def connect(self) -> None:
        connect = self._app.connect
        connect("config-inited", self._start_early, priority=5)
        connect("config-inited", self._configure, priority=900)
        connect("builder-inited", self._declare_report_page)
        connect("env-get-outdated", self._outdated_pages)
        connect("env-before-read-docs", self._import_pasted)
        connect("env-purge-doc", self._forget_page)
        # Ahead of napoleon and the project's own handlers, which rewrite the lines.
        connect("autodoc-process-docstring", self._read_docstring, priority=1)
        connect("doctree-read", self._read_page, priority=900)
        connect("doctree-read", report_page.keep_out_of_one_file, priority=900)
        connect("env-merge-info", self._merge_pages)
        connect("env-updated", self._check, priority=900)
        connect("doctree-resolved", self._decorate, priority=100)
        connect("html-collect-pages", self._report_page)
        connect("build-finished", self._finish, priority=900)

    @property
    def _checks_pages(self) -> bool:
        return self._app.builder.format == "html" or self._app.builder.name == "docval"

    @property
    def _runs_gallery(self) -> bool:
        """LaTeX needs the figures too. linkcheck, gettext and their like have no format."""
        return self._checks_pages or bool(self._app.builder.format)

    def _open(self) -> Session:
        if self._session is None:
            self._session = Session(replace(self._settings, shard=None), logger.info)
            self._session.cache.add_outputs(settings.outputs(self._app))
            atexit.register(self._close)  # Ctrl-C ends a build with no event.
        return self._session

    def _close(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None
            atexit.unregister(self._close)

    def _share(self, examples: Sequence[Example]) -> list[Example]:
        selected, shard = select_shard(examples, self._settings)
        self._plans += [shard.plan] if shard else []
        return selected

    @property
    def _is_cold(self) -> bool:
        """Whether examples are sure to run. With a cache, torch may not be needed at all."""
        return self._open().cache.is_empty

    @_exits_on_misuse
    def _start_early(self, app: Sphinx, config: Config) -> None:
        """The server imports torch on one core, while Sphinx starts up on another."""
        self._settings = settings.read(app)
        if "sphinx_gallery.gen_gallery" in app.extensions and self._is_cold:
            from docval.frontends.sphinx.gallery import driver, scripts

            if modules := scripts.likely_imports(config.sphinx_gallery_conf, Path(app.srcdir)):
                self._open().warm([*modules, driver.__name__])

    @_exits_on_misuse
    def _configure(self, app: Sphinx, config: Config) -> None:
        if (final := settings.read(app)) != self._settings:  # Another handler has changed them.
            self._settings = final
            self._close()
        if "sphinx_gallery.gen_gallery" in app.extensions:
            from docval.frontends.sphinx.gallery import adapter

            adapter.take_over(app, self._generate_gallery)

    @_exits_on_misuse
    def _generate_gallery(self, generate: Callable[[], None]) -> None:
        from docval.frontends.sphinx.gallery import pages, running, scripts

        started = time.perf_counter()
        conf = self._app.config.sphinx_gallery_conf
        found = scripts.find(conf, self._settings)
        self._scripts = {script.docname: script.example for script in found if script.docname}
        self._originals = scripts.copied_texts(conf)
        shared = self._share([script.example for script in found]) if self._runs_gallery else []
        names = {example.id for example in shared}
        mine = [script for script in found if script.example.id in names]
        self._gallery_results, recordings = running.run(mine, conf, self._open())
        if self._app.parallel > 1 or not self._runs_gallery:  # Sphinx may fork next.
            self._close()
        self._seconds += time.perf_counter() - started
        with pages.made_from(recordings, found, conf):
            generate()

    def _declare_report_page(self, app: Sphinx) -> None:
        if self._settings.report_page:
            report_page.declare(app)

    def _outdated_pages(self, app: Sphinx, env: BuildEnvironment, *_: Set[str]) -> Set[str]:
        stamp = repr([__version__, *(getattr(self._settings, key) for key in _READING)])
        previous, vars(env)["docval_stamp"] = vars(env).get("docval_stamp"), stamp
        if previous not in (None, stamp):
            return env.found_docs
        # A script's page stays as it is when the script goes, or when a hidden line is edited.
        return {
            docname
            for docname, page in reading.pages(env).items()
            for example in page.examples
            if example.kind == "gallery" and example != self._scripts.get(docname)
        }

    @_exits_on_misuse
    def _import_pasted(self, app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        if AUTOAPI in app.extensions and docnames:
            self._pasted = autoapi.Docstrings(env, self._open())
            if app.parallel > 1:  # Sphinx forks next.
                self._close()

    def _forget_page(self, app: Sphinx, env: BuildEnvironment, docname: str) -> None:
        reading.pages(env).pop(docname, None)

    @_exits_on_misuse
    def _read_docstring(
        self, app: Sphinx, what: str, name: str, obj: object, options: object, lines: list[str]
    ) -> None:
        # autosummary also asks for docstrings when no page is being read.
        if app.env.temp_data.get("docname"):
            examples = reading.docstring_examples(name, obj, lines, self._settings)
            self._docstrings += [(name, example) for example in examples]

    @_exits_on_misuse
    def _read_page(self, app: Sphinx, doctree: nodes.document) -> None:
        docstrings, self._docstrings = self._docstrings, []
        docstrings += self._pasted.shown(app.env, doctree) if self._pasted else ()
        script = self._scripts.get(app.env.docname)
        originals = self._originals.get(app.env.docname, ())
        page = reading.read(app.env, doctree, docstrings, script, originals, self._settings)
        if page.examples or page.drawings:
            reading.pages(app.env)[app.env.docname] = page
        if not self._warmed and self._checks_pages and app.parallel <= 1:
            sources = (each.source for example in page.examples for each in example.statements)
            self._warmed = any("torch" in source for source in sources)
            if self._warmed and self._is_cold:
                self._open().warm(["torch"])

    def _merge_pages(
        self, app: Sphinx, env: BuildEnvironment, docnames: Set[str], other: BuildEnvironment
    ) -> None:
        theirs = reading.pages(other)
        reading.pages(env).update({name: theirs[name] for name in docnames if name in theirs})

    @_exits_on_misuse
    def _check(self, app: Sphinx, env: BuildEnvironment) -> list[str]:
        """Check all examples, and name the pages whose marks have changed."""
        if not self._checks_pages and not self._gallery_results:
            self._close()
            return []
        started = time.perf_counter()
        pages = reading.with_unique_ids(reading.pages(env))
        try:
            session = self._open()
            examples = (
                self._share(session.count_unrun(self._examples(pages)))
                if self._checks_pages
                else []
            )
            with messages.progress(
                "checking examples... ", len(examples), session.running
            ) as advance:
                results = session.check(examples, on_result=advance).examples
            mocked = app.config.autodoc_mock_imports
            amended = [amendments.without_mocked(result, mocked) for result in results]
            if self._checks_pages:
                described = env.domaindata["py"]["objects"]
                session.objects = public.objects_named(described, self._settings)
            report = session.report([*self._gallery_results, *amended])
        finally:
            self._close()  # Sphinx may fork its writers next.
        seconds = self._seconds + time.perf_counter() - started
        report = replace(report, shard=self._shard(len(report.examples)), seconds=seconds)
        self._site = site = Site(pages, report, app.builder, self._settings)
        if self._checks_pages:
            write_reports(site.report, self._settings)
        if app.builder.format != "html":
            return []
        return self._ledger.outdated({name: site.digest(name) for name in pages})

    def _examples(self, pages: Mapping[str, reading.Page]) -> list[Example]:
        examples = {each.id: each for page in pages.values() for each in page.examples}
        if self._settings.paths or self._settings.modules:
            paths = [self._settings.root / path for path in self._settings.paths]
            for example in self._open().collect(paths, self._settings.modules):
                examples.setdefault(example.id, example)
        self._open().count_unrun(self._scripts.values())
        scripted = {example.id for example in self._scripts.values()}
        return [example for example in examples.values() if example.id not in scripted]

    def _shard(self, size: int) -> Shard | None:
        if self._settings.shard is None:
            return None
        # Scripts are shared out before the pages are read, so a build has two plans.
        return Shard(*self._settings.shard, digest(*self._plans), size)

    def _decorate(self, app: Sphinx, doctree: nodes.document, docname: str) -> None:
        site = self._site if app.builder.format == "html" else None
        decorate.fill(doctree, site.html if site else None)
        self._ledger.note_written(docname)

    def _report_page(self, app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
        if self._site and has_report_page(app.builder, self._settings):
            site = self._site
            body = html_page.render(site.report, site.places(), site.unrun_addresses())
            report_page.add_to_search(app)
            yield REPORT_PAGE, {"title": html_page.TITLE, "body": body}, "page.html"

    def _finish(self, app: Sphinx, error: Exception | None) -> None:
        """Findings come last: there they are seen, and they cannot stop a page being written."""
        self._close()
        if error is not None or self._site is None:
            return
        report = self._site.report
        status = exit_status(report, self._settings)
        if app.builder.format == "html":
            self._ledger.save()
            for location, problem in self._site.drawing_problems():
                logger.warning("%s", problem, location=location, type="docval", subtype="graph")
        with private.warnings_forgiven(app) if self._settings.warn_only else nullcontext():
            messages.log_report(report, self._settings)
            if amendments.only_mocks(report.examples):
                status = 1
                message = "no example could run: install the packages of autodoc_mock_imports"
                logger.warning(message, type="docval", subtype="mocks")
        # A site with no example is still a site. Only a check that checked nothing is an error.
        if (status == 1 and not self._settings.warn_only) or (
            status == 5 and app.builder.name == "docval"
        ):
            app.statuscode = status
