"""Fails when a private name of Sphinx or sphinx-gallery that docval uses moves or changes."""

import inspect

import pytest
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.domains.std import StandardDomain
from sphinx_gallery import backreferences, gen_gallery, gen_rst, py_source_parser, scrapers, utils

from docval.frontends.sphinx.private import given_values

SIGNATURES = [
    (gen_rst, "generate_file_rst", "fname target_dir src_dir gallery_conf"),
    (gen_rst, "execute_script", "script_blocks script_vars gallery_conf file_conf"),
    (
        gen_rst,
        "execute_code_block",
        "compiler block example_globals script_vars gallery_conf file_conf",
    ),
    (gen_rst, "_exec_and_get_memory", "compiler code_ast gallery_conf script_vars"),
    (gen_rst, "_clean_script_blocks", "gallery_conf parser script_blocks output_blocks"),
    (gen_rst, "_get_call_memory_and_base", "gallery_conf update"),
    (gen_rst, "_get_callables", "gallery_conf key src_dir"),
    (gen_rst, "_get_gallery_header", "dir_ gallery_conf raise_error"),
    (gen_rst, "save_thumbnail", "image_path_template src_file script_vars file_conf gallery_conf"),
    (gen_rst, "identify_names", "script_blocks ref_regex global_variables node"),
    (gen_rst, "jupyter_notebook", "script_blocks gallery_conf target_dir"),
    (gen_rst, "clean_modules", "gallery_conf fname when"),
    (gen_gallery, "generate_gallery_rst", "app"),
    (gen_gallery, "summarize_failing_examples", "app exception"),
    (gen_gallery, "get_subsections", "srcdir examples_dir gallery_conf check_for_header"),
    (backreferences, "_make_ref_regex", "default_role"),
    (py_source_parser, "parse_source_file", "filename"),
    (scrapers, "ImagePathIterator", "image_path"),
    (utils, "_collect_gallery_files", "examples_dirs gallery_conf check_filenames"),
    (utils, "get_md5sum", "src_file mode"),
]


@pytest.mark.parametrize(("module", "name", "parameters"), SIGNATURES)
def test_sphinx_gallery_signatures(module, name, parameters):
    assert list(inspect.signature(getattr(module, name)).parameters) == parameters.split()


def test_unregistered_values_can_be_seen():
    assert given_values(Config({"a": 1}, {"b": "2"})) == {"a": 1, "b": "2"}


def test_sphinx_lists_the_pages_that_have_no_source_where_docval_expects():
    assert StandardDomain._virtual_doc_names["genindex"][0] == "genindex"


def test_sphinx_counts_warnings_where_docval_expects():
    assert {"_warncount", "_fail_on_warnings"} <= set(Sphinx.build.__code__.co_names)
