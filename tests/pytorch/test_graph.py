import xml.etree.ElementTree as ElementTree

import pygraphviz
import pytest
import torch
from autograd_pages import needs_raw_data

from docval.pytorch.graph import MAX_NODES, draw


def labels(value, namespace=None):
    graph = pygraphviz.AGraph(string=draw(value, namespace))
    return [node.attr["label"] for node in graph.nodes()]


@needs_raw_data
def test_shapes_and_saved_tensors_before_and_after_backward():
    x = torch.ones(2, 3, requires_grad=True)
    loss = (x.exp() * 2).sum(dtype=torch.float64)
    before = labels(loss)
    assert {"output scalar float64", "ExpBackward0\\nsaves result [2, 3]", "leaf [2, 3]"} <= set(
        before
    )
    loss.backward()
    assert "ExpBackward0\\nsaves result (freed)" in labels(loss)


def test_a_shared_node_is_drawn_once_and_each_drawing_is_the_same():
    y = torch.ones(2, requires_grad=True).neg()
    assert labels(y + y) == ["output [2]", "AddBackward0", "NegBackward0", "leaf [2]"]
    assert draw(y + y) == draw(y + y)


def test_tensors_carry_the_names_that_the_example_gave_them():
    net, x = torch.nn.Linear(2, 1), torch.ones(2, requires_grad=True)
    loss = net(x).sum()
    drawn = labels(loss, {"net": net, "x": x, "loss": loss})
    assert {"loss scalar", "x [2]", "net.weight [1, 2]", "net.bias [1]"} <= set(drawn)


@needs_raw_data
def test_hooks_do_not_run():
    calls = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().half(), calls.append):
        y = torch.ones(2, requires_grad=True).sin()
    assert "SinBackward0\\nsaves self (packed: [2] float16)" in labels(y)
    assert calls == []


def test_size_is_capped():
    y = torch.ones(1, requires_grad=True)
    for _ in range(2000):
        y = y + 1
    drawn = labels(y)
    assert len(drawn) == MAX_NODES + 2
    assert f"{2001 - MAX_NODES:,} more nodes" in drawn


@needs_raw_data
def test_a_name_stays_text():
    name = 'A"<b>&lt;\\N'
    methods = {"forward": staticmethod(lambda ctx, x: ctx.save_for_backward(x, x) or x * 2)}
    y = type(name, (torch.autograd.Function,), methods).apply(torch.ones(1, requires_grad=True))
    svg = ElementTree.fromstring(pygraphviz.AGraph(string=draw(y)).draw(format="svg", prog="dot"))
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert f"{name}Backward" in texts
    assert "saves tensors[1] [1]" in texts


@pytest.mark.parametrize(
    ("value", "said"),
    [(3, "not a tensor"), (torch.ones(1), "no_grad"), (torch.ones(1, requires_grad=True), "leaf")],
)
def test_no_graph_says_why(value, said):
    with pytest.raises(ValueError, match=said):
        draw(value)
