"""Which pages count as changed, and how the changes are marked."""

import re
import struct
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from preview_support import make_site, page, publish

from docval.preview.pages import banner, content, markup
from docval.preview.pages.highlight import highlight


def read(source, pictures=None):
    return content.read(source, "a.html", (pictures or {}).get)


def blocks(page):
    return [(block.first, block.stop) for block in page.code]


def marked(before, after):
    source, old = page(after), read(page(before))
    result = highlight(source, read(source), old.keys(), blocks(old))
    return re.sub(r' class="docval[^"]*"', "", result).partition("</h1>")[2].rpartition("</div>")[0]


def output(text):
    return f'<div class="sphx-glr-script-out highlight-none"><pre>{text}</pre></div>'


def png(pixels, date):
    chunks = [(b"tEXt", date), (b"IDAT", pixels)]
    parts = (
        struct.pack(">I", len(d)) + k + d + struct.pack(">I", zlib.crc32(k + d)) for k, d in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<p>one\ntwo</p>", "<p>one   two </p>"),
        ('<div class="docval-mark">torch 2.12</div>', '<div class="docval-mark">torch 2.13</div>'),
        ('<p class="sphx-glr-timing">0.1 seconds</p>', '<p class="sphx-glr-timing">9 seconds</p>'),
        ('<p>a<span class="x docval-volatile">1<b>2</b></span></p>', "<p>a</p>"),
        (
            "<pre>&lt;F object at 0x7f12345678&gt;</pre>",
            "<pre>&lt;F object at 0x7fabcdef01&gt;</pre>",
        ),
        (output("took 0.123 s, 12.5 it/s"), output("took 11.4 s, 9.1 it/s")),
        (output("add   12.345us  1.2ms"), output("add  112.345us  900us")),
        (output("Elapsed time: 0.5"), output("Elapsed time: 1.25e-3")),
        (
            output("2026-01-02 10:11:12 saved /tmp/tmpab_1/m.pt"),
            output("2026-01-03 09:00:00 saved /tmp/tmpxyz/m.pt"),
        ),
        (
            "<p><b>Estimated memory usage:</b> 9 MB</p>",
            "<p><b>Estimated memory usage:</b> 10 MB</p>",
        ),
        ('<a href="#id3">1</a><script>a<b</script>', '<a href="#id4">1</a><script>c</script>'),
        ('<svg><g id="a1"><path d="M0"/></g></svg>', '<svg><g id="b2"><path d="M0"/></g></svg>'),
    ],
)
def test_what_varies_between_builds_is_no_change(one, other):
    assert read(page(one)).digest() == read(page(other, sidebar="a new entry")).digest()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<p>It waits 30 s.</p>", "<p>It waits 60 s.</p>"),
        ("<pre>if a:\n    b\nc</pre>", "<pre>if a:\n    b\n    c</pre>"),
        ("<pre>mask = 0xFFFFFFFF</pre>", "<pre>mask = 0xFFFF0000</pre>"),
        (output("loss 0.51 in 3 ms"), output("loss 0.52 in 3 ms")),
        (output("3 samples"), output("4 samples")),
        (output("tensor[10:20]"), output("tensor[10:30]")),
        ('<a href="a.html">x</a>', '<a href="b.html">x</a>'),
        ("<p>a b</p>", "<p>a <code>b</code></p>"),
        ("<p>a b</p>", "<p>a</p><p>b</p>"),
        ("<h2>a</h2>", "<h3>a</h3>"),
        ('<div class="admonition note">a</div>', '<div class="admonition warning">a</div>'),
        ('<svg><path d="M0"/></svg>', '<svg><path d="M1"/></svg>'),
    ],
)
def test_what_a_reader_would_notice_is_a_change(one, other):
    assert read(page(one)).digest() != read(page(other)).digest()


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            "<p>a red fox</p>",
            "<p>a big old fox</p>",
            "<p>a <del>red</del><ins>big old</ins> fox</p>",
        ),
        ("<p>a</p>", "<p>a <b>b</b> c</p>", "<p>a <b><ins>b</ins></b> <ins>c</ins></p>"),
        ("<p>a</p><p>&lt;i&gt;</p>", "<p>a</p>", "<p>a<del>&lt;i&gt;</del></p>"),
        ("<pre>a\nb</pre>", "<pre>a\n  b</pre>", "<pre>a\n<ins>  </ins>b</pre>"),
        (
            "<pre>lr = 10\ngone = 1\nend</pre><p>Bye.</p>",
            "<pre>lr = 20\nend</pre>",
            "<pre>lr = <del>10</del><ins>20</ins><del>\ngone = 1</del>\nend</pre><del>Bye.</del>",
        ),
        (
            "<pre>lr = 10\ngone = 1</pre><p>Bye.</p><p>a b</p>",
            "<pre>lr = 20</pre><p>a c</p>",
            "<pre>lr = <del>10</del><ins>20</ins><del>\ngone = 1</del></pre>"
            "<p><del>Bye.\n</del>a <del>b</del><ins>c</ins></p>",
        ),
        ("<pre>a\nb</pre>", "<pre>b</pre>", "<pre><del>a\n</del>b</pre>"),
        ("<pre>a</pre>", "<pre>b</pre>", "<pre><del>a\n</del><ins>b</ins></pre>"),
        ("<pre>a</pre><pre>b</pre>", "<pre>a</pre>", "<pre>a</pre><del>b</del>"),
        ("<p>1.25</p>", "<p>1.26</p>", "<p><del>1.25</del><ins>1.26</ins></p>"),
        ("<p>a</p>", '<p>a</p><img src="x.png">', '<p>a</p><ins><img src="x.png"></ins>'),
    ],
)
def test_changes_are_marked_in_place(before, after, expected):
    assert marked(before, after) == expected


def test_pages_are_added_changed_and_removed_and_a_changed_plot_counts():
    def build(name, pixels, date, **pages):
        files = {
            "index.html": page("<p>same</p>", sidebar=name),
            "gallery/plot.html": page('<img src="../_images/my%20plot.png?v=1">'),
            "gallery/still.html": page('<img src="../_images/still.png">'),
            "_images/my plot.png": png(pixels, date),
            "_images/still.png": png(b"same", date),
            **dict.fromkeys(
                ["docval-report.html", "gallery/sg_execution_times.html", "news.html"],
                page(name),
            ),
        }
        return make_site(name, {**files, **pages})

    Path("pyproject.toml").write_text(
        '[tool.docval.preview]\nignore = ["news*"]\nurl = "http://127.0.0.1:9"'
    )
    publish(build("main", b"1", b"Monday", **{"old.html": page("")}), "www", "--main")
    site = build("topic", b"2", b"Tuesday", **{"new.html": page("", title="&lt;script&gt;")})
    comment = publish(site, "www", "--pr", 3, "--dry-run")
    assert not Path("www/pr-3").exists()
    assert re.findall(r"- (\w+): \[`(.*?)`\]\(http://127.0.0.1:9/(.*?)\)", comment) == [
        ("Changed", "gallery/plot.html", "pr-3/gallery/plot.html"),
        ("Added", "new.html", "pr-3/new.html"),
        ("Removed", "old.html", "old.html"),
    ]
    publish(site, "www", "--pr", 3)
    assert (
        '<ins class="docval-added"><img'
        in Path("www/pr-3/gallery/plot.docval-changes.html").read_text()
    )
    listing = Path("www/pr-3/docval-changes.html").read_text()
    assert 'href="../old.html"' in listing and "&lt;script&gt;" in listing


def test_a_figure_of_the_merge_base_outlives_the_main_site_and_a_thumbnail_is_set_apart():
    def build(pixels):
        thumbnail = "_images/sphx_glr_plot_thumb.png"
        pages = {
            "index.html": page(f'<img src="{thumbnail}">'),
            "a/b.html": page("<img src=c.png>"),
        }
        pictures = dict.fromkeys([thumbnail, "a/c.png"], png(pixels.encode(), b""))
        return make_site(pixels, pages | pictures)

    publish(build("old"), "www", "--main", "--commit", "a" * 40)
    assert not Path("www/_docval/figures").exists()
    publish(build("newer"), "www", "--main", "--commit", "b" * 40)
    flags = build("topic"), "www", "--pr", 3, "--merge-base", "a" * 40
    comment = publish(*flags, "--dry-run")
    assert "1 changed, 1 changed only in a thumbnail" in comment and "index.html`" not in comment
    publish(*flags)
    view = Path("www/pr-3/a/b.docval-changes.html")
    [address] = re.findall(r'<del[^>]*><img src="(.*?)"', view.read_text())
    assert (view.parent / address).read_bytes() == png(b"old", b"")


def test_with_another_host_only_the_baseline_is_stored_and_the_comment_links_there():
    there = "--hosted-at", "http://127.0.0.1:9/lib--{pr}/en/{pr}"
    publish(make_site("main", {"index.html": page("a")}), "www", "--main", *there)
    topic = make_site("topic", {"index.html": page("b")})
    publish(topic, "www", "--pr", 3, *there)
    assert [each.name for each in Path("www").glob("[!.]*")] == ["_docval"]
    comment = publish(topic, "www", "--pr", 3, "--dry-run", *there)
    assert "[`index.html`](http://127.0.0.1:9/lib--3/en/3/index.html)\n" in comment
    assert "docval-changes" not in comment


PIECES = [
    *"<p> </p> <pre> </pre> <b> </b> <br> <div> </div> <svg> </svg> <script> </script>".split(),  # noqa: SIM905
    *[
        "<!--",
        "-->",
        "<",
        ">",
        '"',
        "=",
        "<a href='x'>",
        "</a>",
        "<img src=a>",
        "<body>",
        "<head>",
        "</head>",
    ],
    *[" ", "  ", "\n", "a", "b", "1.5", "&amp;", "&#x", "é", "\udcff", " at 0x7f00112233"],
]
fragments = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


@given(fragments, fragments, st.booleans())
def test_marking_only_adds_to_a_page_and_marks_every_difference(before, after, knows_code):
    old, new = read(before), read(after)
    result = highlight(after, new, old.keys(), blocks(old) if knows_code else None)
    marks = r'<del class="docval[^"]*">[^<]*</del>|<ins class="docval-added">|</ins>'
    assert re.sub(marks, "", result) == after
    words = [[key for line in version.keys() for key in line] for version in (old, new)]  # noqa: SIM118
    if old.digest() == new.digest():
        assert result == after
    elif [key for key in words[0] if key[0].strip()] != [key for key in words[1] if key[0].strip()]:
        assert result != after


@given(fragments)
def test_any_page_gets_its_banner_and_keeps_its_bytes(source):
    result = banner.add(markup.to_text(markup.to_bytes(source)), "a.html", 1, None)
    stripped, count = re.subn(
        r'<meta name="robots"[^>]*>|<div id="docval-preview".*?</script>', "", result
    )
    assert (count, markup.to_bytes(stripped)) == (2, markup.to_bytes(source))


def test_the_banner_is_not_put_in_a_script_or_a_comment():
    source = '<!doctype html><!-- <body> --><HEAD><script>"<body>"</script></HEAD><BODY a=">">x'
    result = banner.add(source, "a.html", 1, None)
    assert 'nofollow"></HEAD><BODY a=">"><div id="docval-preview"' in result


@pytest.mark.parametrize(
    "piece", ["<div>", "<a ", "<a b='", "<!--", "</x>", "<b>x", "<svg>", "<script>", " ", "1"]
)
def test_a_malformed_or_deep_page_is_still_read(piece):
    assert read(page(output(piece * 20_000))).title == "Title"


@pytest.mark.parametrize(
    "layout",
    [
        "<body>{around}<main><div>{own}</div></main>{around}</body>",
        "<main role=main>{around}<article><h1>T</h1>{own}</article>{around}</main>",
        "<main>{around}<div role='main'><article>a card</article>{own}</div></main>",
        "<head><title>{around}</title><script>'<main>'</script></head><body>{own}",
        "<!-- <div role=main> {around} -->{own}",
    ],
)
def test_only_a_pages_own_content_counts_in_any_theme(layout):
    digests = [read(layout.format(around=a, own=o)).digest() for a, o in ("ax", "bx", "ay")]
    assert digests[0] == digests[1] != digests[2]
