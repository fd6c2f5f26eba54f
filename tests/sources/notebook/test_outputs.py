"""What is compared of an output, and what is not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docval.sources.notebook.outputs import bundle_text, stream_text


@pytest.mark.parametrize(
    "line",
    [
        "CPU times: user 773 µs, sys: 0 ns, total: 773 µs",
        "Wall time: 499 µs",
        "7.58 ms ± 492 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)",
        "1000 loops, best of 3: 1.2 ms per loop",
        "\r  0%|          | 0/3 [00:00<?, ?it/s]\r100%|██████████| 3/3 [00:01<00:00,  2.10it/s]",
        "12it [00:00, 510.02it/s, loss=0.3]",
        "60/60 [==============================] - 1s 2ms/step",
        "   \x1b[90m━━━━━━━━━━━━━━━━━━━━\x1b[0m 1.2/1.2 MB",
        "<graphviz.graphs.Digraph object at 0x7fd0a30377f0>",
    ],
)
def test_bars_and_timings_are_left_out(line):
    assert stream_text(f"before\n{line}\nafter\n") == "before\nafter"


@pytest.mark.parametrize(
    "line", ["Loss: 0.3 | Accuracy: 78.4% | Epoch: 2", "| a | 50%| 3", "time: 3 steps", "=" * 40]
)
def test_results_that_resemble_them_stay(line):
    assert stream_text(line) == line


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("step 1\rstep 2\r", "step 2"),
        ("abc\rX", "Xbc"),
        ("one\r\ntwo\r\n", "one\ntwo"),
        ("ab\b\b\bc", "c"),
        ("\x1b[1;32mok\x1b[0m", "ok"),
        ("(\n│   1,\n│   │   2\n)", "(\n    1,\n        2\n)"),
    ],
)
def test_a_stream_is_read_as_jupyter_shows_it(written, shown):
    assert stream_text(written) == shown


@given(st.text("ab1 \r\n\b%|"))
def test_what_jupyter_has_tidied_reads_the_same(text):
    assert stream_text(stream_text(text)) == stream_text(text)


@pytest.mark.parametrize(
    ("bundle", "text"),
    [
        ({"text/plain": ["   a\n", "0  1"], "text/html": "<table>"}, "   a\n0  1"),
        ({"text/plain": "<PIL.Image.Image image mode=L size=1x1>", "image/png": ""}, ""),
        ({"text/plain": "<IPython.core.display.HTML object>", "text/html": "<b>"}, ""),
        ({"text/plain": "IntSlider(value=0)", "application/vnd.jupyter.widget-view+json": {}}, ""),
        ({"text/plain": "[<matplotlib.lines.Line2D at 0x7f5a21d70c40>]"}, ""),
        ({"text/plain": "Text(0.5, 1.0, 'Loss')"}, ""),
        ({"text/html": "<b>"}, ""),
    ],
)
def test_only_text_is_compared(bundle, text):
    assert bundle_text(bundle) == text
