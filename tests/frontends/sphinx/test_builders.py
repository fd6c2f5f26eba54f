"""Builders other than HTML."""

from sphinx_site import Site


def test_the_report_in_a_toctree_is_left_out_of_one_file_without_a_warning(tmp_path):
    site = Site(tmp_path / "site")
    site.write("docs/index.rst", "Home\n====\n\n.. toctree::\n\n   docval-report\n\n>>> 1\n1\n")
    for builder in ("latex", "singlehtml", "man", "texinfo", "html"):
        run = site.build("-W", builder=builder)
        assert run.status == 0, run.output
    assert 'href="docval-report.html"' in site.page("index")
