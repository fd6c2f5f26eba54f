"""Comments, output blocks and fragments, from the page to the verdict. One run checks them all."""

import re
import textwrap

import pytest
from support import Project

#: A line that ends in `<code>` must have that error, and no other line may have one. Then come the
#: status of a page without errors, and how many claims were checked.
PAGES = {
    "shapes": (
        """
        x = torch.zeros(2, 3, 4)  # 2x3x4
        y = x.sum(0)  # (batch, 5) <output>
        y = x.sum(0)  # (..., 4)
        x[0]  # (3, 4)
        print("x:", x.shape, y.shape)  # (2, 3, 4), (3, 4)
        print(f"{y.shape}")  # (4, 3) <output>
        values, indices = x.max(0)  # (3, 4), (3,) <output>
        loss = x.sum()  # (1,) <output>
        a, b = (t for t in x)  # (3, 4), (3, 4)
        v = torch.tensor([1, 2]) + 1  # [2, 3]
        v = v + 1  # [2, 3] <output>
        """,
        "failed",
        11,
    ),
    "about-something-else": (
        """
        rnn = torch.nn.LSTMCell(10, 20)  # (input_size, hidden_size)
        kernel = (3, 3)  # (5, 5)
        size = torch.tensor([480, 640])  # (h, w)
        low, high = torch.arange(6).aminmax()  # (min_row, max_row)
        image = torch.ones(1, 3, 8, 8) + 1  # 4x4
        rnn.eval()  # 1
        rnn.zero_grad()  # 2
        print("start")  # 3
        print(image.dim())  # axis 0 is the batch
        """,
        "passed",
        0,
    ),
    "names": (
        """
        B, T, C = 2, 10, 4
        x = torch.zeros(B, T, C)  # (B, T, C)
        y = x.mT  # (B, T, C) <output>
        y = torch.cat([x, x], -1)  # (B, T, 2C)
        y = torch.cat([x, x], -1)  # (B, T, C) <output>
        y = x @ x.mT  # (batch, seq, seq)
        y = x[:, :5] @ x.mT  # (batch, seq, seq) <output>
        y = x.flatten(1)  # (b, t, c) -> (b, t*c)
        y = x.flatten(1)  # (2, 4, 10) -> (2, 40) <output>
        y = x.clone()  # (b, t, c) -> (b, c, t) <output>
        y = x.view(B, T, 2, 2).transpose(1, 2)  # (B, T, 2, 2) -> (B, 2, T, 2)
        q, k = x, x[:, :5]  # q: (b, t, 4), k: (b, t, 4) <output>
        def swap(v):
            v = v.mT  # (B, T, C) <output>
            n, _, t = v.shape
            return v[..., 1:]  # (n, 4, t) <output>
        swap(x)
        for n in range(1, 2):
            y = x[0]  # (n, 4)
        """,
        "failed",
        14,
    ),
    "after-a-skip": (
        """
        x, y = torch.ones(2, requires_grad=True), torch.ones(2)
        x.sum().backward()  # docval: +SKIP
        print(y)  # [1, 1], x.grad is tensor([1., 1.])
        with torch.no_grad():
            print(x.grad)  # tensor([1., 1.])
        with torch.no_grad():
            z = y * 2  # (3,) <output>
        """,
        "failed",
        2,
    ),
    "parameters": (
        """
        def gather(x, index):
            # x has shape [nodes, 3]
            # index has shape [2, edges] <output>

            return x[index]
        gather(torch.ones(4, 3), torch.tensor([0, 1, 2]))
        def scale(
            x,  # [rows, 2] <output>
            by,  # (rows,)
            kernel=(1, 1),  # (3, 3)
        ):
            return x * by[:, None]
        scale(torch.ones(4, 3), torch.ones(4))
        class Holder:
            table = torch.ones(2, 3)  # (3, 2) <output>
        """,
        "failed",
        5,
    ),
    "rank": ("\ny = torch.ones(2, 3)  # (batch, channels)\n", "passed", 1),
    "open-readings": (
        """
        batch_size = 64
        def other_batch(v):
            return v + 1  # (batch_size, 3)
        x = other_batch(torch.ones(2, 3))
        y = x * 2  # (3,)
        y = x[0].unsqueeze(0)  # (3,) <output>
        dice = torch.arange(6).view(2, 3) + 1  # [1, 6]
        dice = dice * 1  # [2, 4] <output>
        y = x.view(6, 1).t().sum(1, keepdim=True)  # flatten to (6, 1)
        print(3, 9)  # 9
        print(3, 9)  # 7 <output>
        print(3, 0.25)  # 0.25
        print(x.is_leaf, x.requires_grad)  # True <output>
        print(x[0].long())  # [3]
        layer = torch.nn.Upsample(size=2)  # align_corners=False
        """,
        "failed",
        5,
    ),
    "attributes": (
        """
        x = torch.tensor([1.0, 2.0], requires_grad=True)  # is_leaf: True, dtype: float
        y = x * x  # grad_fn=<MulBackward0>, requires_grad=True
        y = x * x  # AddBackward0 <output>
        z = y.detach().long()  # (2,), dtype=torch.long, requires_grad=True <output>
        y.sum().backward()  # x.grad = [2, 4], y.grad is None
        x.sum().backward()  # x.grad = [2, 4] <output>
        print(y.requires_grad)  # requires_grad=True
        print(y.dtype)  # float64 <output>
        top = z.max(0)  # values=4, indices=0 <output>
        values, indices = z.topk(1)  # values=tensor([4]), indices=tensor([1])
        n = z.sum()  # n = 6 <output>
        """,
        "failed",
        18,
    ),
    "numbers": (
        """
        params = 11_689_512
        print(params)  # 11,689,512 parameters
        print(params)  # 11.7M
        print(f"{params:,}")  # ~12M
        print(params)  # 12.7M parameters <output>
        print(params)  # 3 layers
        print(2.3026)  # about 2.3
        print(2.3026)  # ~2.9 <output>
        print(3e-8)  # ~1e-7
        print(torch.randn(999).mean())  # 0
        print(torch.nn.Dropout(0.125))
        #> Dropout(p=0.125, inplace=False)
        print(torch.nn.Dropout(0.125))  # <output>
        #> Dropout(p=0.1, inplace=False)
        print(1e-5)  # 0.0 <output>
        print(torch.tensor([0.04, 0.31]))  # [0.0, 0.3]
        print(len("abc"))  # may vary
        # 7
        """,
        "failed",
        13,
    ),
    "messages": (
        """
        import warnings
        x = torch.ones(2)
        x + torch.ones(3)  # RuntimeError: shapes (2,) and (3,) cannot be broadcast together

        x.view(3)  # RuntimeError: grad can be implicitly created only for scalar outputs <error>

        x.grad.zero_()  # this fails, as there is no gradient yet

        x + x  # raises an error <error>

        warnings.warn("slow")  # UserWarning: slow

        x + x  # UserWarning: slow <warning>
        """,
        "failed",
        6,
    ),
    "values": (
        """
        x = torch.tensor([1.0, 2.0], requires_grad=True)
        print(x * 2)  # tensor([2., 4.])
        print(x / 3)  # [0.33, 0.67]
        print(x.sum())  # 3
        print(x.sum())  # 4 <output>
        print(x.grad)  # tensor([1., 1.]) <output>
        print(x.detach().numpy())  # prints [1., 2.]
        print(f"{x.is_leaf=}")  # prints False <output>
        print(f"Loss: {x.mean():.2f}")  # Loss: 1.50
        print(f"Loss: {x.mean():.2f}")  # Loss: 1.25 <output>
        with torch.no_grad():
            print((x * 2).requires_grad)  # True <output>
        for n in range(2):
            print(n)
        # Output:
        # 0
        # 1
        """,
        "failed",
        11,
    ),
    "whole-numbers": (
        """
        x = torch.rand(9)
        y = torch.stack([(x / x.sum()).sum() - 1, torch.tensor(1.0)])
        print(y)  # -> [0, 1] up to rounding
        print(y)  # -> [0, 2] <output>
        print(y)  # -> [3, 1] <output>
        print(torch.tensor([0.01, 1.0]))  # -> [0, 1] <output>
        """,
        "failed",
        4,
    ),
    "announced": (
        """
        x = torch.ones(2)
        # prints True
        print(f"{x.is_leaf=}")

        # prints 3
        print(len(x))  # <output>

        # prints 2
        print("Length:")
        print(len(x))
        """,
        "failed",
        3,
    ),
    "handed-to-a-fragment": (
        """
        import types
        log, sizes, x = types.SimpleNamespace(best=0), [1], torch.ones(1)
        optimizer = type("Optimizer", (), {"best": 0, "__call__": print})()
        result = search(x, sizes, log=log, optimize=optimizer)
        print(log.best)  # 5
        print(optimizer.best)  # 5
        print(sizes)  # [2] <output>
        print(x)  # tensor([2.]) <output>
        """,
        "failed",
        2,
    ),
    "a-fragment-calls-an-object": (
        """
        seen = type("Counter", (), {"count": 0, "__call__": print})()
        print(seen(batch))
        print(seen.count)  # 1
        """,
        "partial",
        0,
    ),
    "a-library-misses-a-file": (
        """
        def load(name):
            raise RuntimeError(f"no reader for the file {name}")
        def find(name):
            raise KeyError(name)
        load("scan.nii")
        find("conv.weight")  # <error>
        """,
        "failed",
        0,
    ),
    "would-raise": (
        """
        {}["a"]  # would raise exception
        {}["b"]  # will correctly raise an exception
        """,
        "passed",
        2,
    ),
    "chance": (
        """
        x = torch.rand(2)
        print(x)  # tensor([0.2500, 0.5000])
        print(x * 2)  # tensor([0.5000, 0.9000]) <output>
        print(torch.randn(2))  # tensor([0.1, 0.2, 0.3]) <output>
        found = (torch.randn(200) > 0).nonzero()  # (91, 1)
        found = (torch.randn(200) > 0).nonzero()  # (91, 2) <output>
        """,
        "failed",
        5,
    ),
    "inside": (
        """
        class Net(torch.nn.Module):
            def forward(self, x):  # x: (batch, 3)
                x = x[:, None]
                # (batch, 1, 3)
                x = x.mT
                return x.flatten()  # (batch, 3) <output>

            def unused(self, x):
                return x  # (1, 2)
        for batch in torch.ones(5, 3).split(2):
            part = batch * 2  # (2, 3)
            Net()(batch)
        """,
        "failed",
        4,
    ),
    "unobserved": (
        """
        import weakref
        # docval: +IGNORE_WARNINGS
        def double(x):
            y = x * 2  # (2,)
            return y
        traced = torch.fx.symbolic_trace(double), torch.jit.trace(double, torch.ones(2))
        torch.compile(double, backend="eager", fullgraph=True)(torch.ones(2))
        assert weakref.ref(double(torch.ones(2)))() is None
        """,
        "passed",
        1,
    ),
    "errors": (
        """
        x = torch.ones(2)
        x.view(3)  # raises Exception

        x.view(3)  # RuntimeError: the sizes do not fit

        x.view(3)  # RuntimeError: shape '[4]' is invalid for input of size 2 <error>

        x.view(2)  # raises RuntimeError <error>

        x.view(3)  # this fails

        x.view(2)  # this fails

        # The following raises a RuntimeError:
        y = torch.ones(3)
        x + y

        try:
            x.view(3)  # raises TypeError <error>
        except Exception:
            pass
        x.view(3)  # docval: +RAISES
        x.view(2)  # docval: +RAISES(RuntimeError) <error>
        """,
        "failed",
        9,
    ),
    "fragments": (
        """
        out = model(torch.ones(1))
        print(out.shape)  # (1, 2)
        def step(batch):
            return criterion(batch)
        step(1)
        import a_package_of_the_reader
        state = torch.load("checkpoint.pt")
        dist.sample()
        print(torch.ones(1).sum())  # 1
        """,
        "partial",
        1,
    ),
    "slips": (
        """
        weights = torch.ones(2)
        print(wieghts)  # <error>
        np.zeros(2)  # <error>
        np.ones(2)
        import torhc  # <error>
        from torch.nn import ReLU
        Tanh()  # <error>
        for batch in loader:
            torch.nn.functional.relu6(batch, inplace=True)
            torch.nn.functional.relu7(batch)  # <error>
            torch.nn.Linear(size, 2, biass=False)  # <error>
            torch.sum(batch, axis=0, keepdims=True)
            torch.softmax(batch, temperature=2)  # <error>
            torch.utils.tensorboard.SummaryWriter()
        """,
        "failed",
        0,
    ),
    "one-fault": (
        """
        x = torch.zeros(2)
        def bump(t):
            t.add_(1)
        bumpp(x)  # <error>
        assert x.sum() == 2
        print(x)  # tensor([1., 1.])
        """,
        "failed",
        0,
    ),
}
MARK = re.compile(r"(?:  #)? <(\w+)>$", re.MULTILINE)
SCRIPT = '''
    """Title"""
    x = 1
    try:
        [1][0]
    except IndexError as error:
        print(error)
    # %%
    # >>> x = 5
    # >>> x + 1
    # 7
    # >>> x / 0

    print(x)  # 1
'''
MEDDLING_SCRIPT = '''
    """Title"""
    import torch
    torch.manual_seed(0)
    first = torch.rand(1)
    torch.manual_seed(0)
    w = torch.ones(1, requires_grad=True)
    loss, steps = (w * w).sum(), []
    # %%
    # >>> loss.backward()
    # RuntimeError: element 0 of tensors does not require grad
    # >>> steps.append(1)
    # >>> noise = torch.rand(5)
    # >>> steps = []
    # >>> steps.append(2)
    # >>> steps
    # [2]

    loss.backward()
    assert steps == [] and torch.rand(1) == first
'''


def page(code):
    return f"```python\nimport torch{textwrap.dedent(code)}```\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("comments") / "project")
    project.configure('scope = "all"')
    for name, (code, _, _) in PAGES.items():
        project.write(f"{name}.md", MARK.sub("", page(code)))
    project.write("plot_text.py", SCRIPT)
    project.write("plot_meddling.py", MEDDLING_SCRIPT)
    return project.check(".", "-v")


@pytest.mark.parametrize("name", PAGES)
def test_verdicts(run, name):
    code, status, checked = PAGES[name]
    lines = enumerate(page(code).split("\n"), 1)
    expected = [(number, mark[1]) for number, line in lines if (mark := MARK.search(line))]
    result = run.examples[f"{name}.md"]
    errors = [(f["line"], f["code"]) for f in result["findings"] if f["severity"] == "error"]
    assert (sorted(errors), result["status"]) == (expected, status)
    assert result["claims"]["by_value"] + result["claims"]["by_structure"] == checked


def test_unread_comments_are_counted_and_listed(run):
    result = run.examples["open-readings.md"]
    assert [comment["line"] for comment in result["unread_comments"]] == [5, 7, 9, 11, 12, 16, 17]
    assert result["claims"]["unread"] == 7
    total = sum(each["claims"]["unread"] for each in run.examples.values())
    assert f"Comments: {total} unread" in run.output
    assert "unread  open-readings.md:9: # [1, 6] (it may be the range of the values)" in run.output


def test_a_finding_says_how_its_comment_was_read(run):
    hints = {f["line"]: f["hint"] for f in run.examples["attributes.md"]["findings"]}
    assert "read as the value of `x.grad`" in hints[8] and "+IGNORE(comment)" in hints[8]


def test_a_shape_of_names_alone_is_not_checked_by_value(run):
    assert run.examples["rank.md"]["claims"]["by_structure"] == 1


def test_a_line_that_never_runs_is_not_checked(run):
    assert run.examples["inside.md"]["claims"]["unchecked"] == {"no example runs its line": 1}


def test_prompts_in_the_text_of_a_script_leave_the_script_alone(run):
    result = run.examples["plot_text.py"]
    found = sorted((f["line"], f["code"], f["severity"]) for f in result["findings"])
    assert found == [(3, "error", "note"), (9, "output", "error"), (11, "error", "error")]
    assert result["claims"]["by_value"] == 2


def test_prompts_in_the_text_change_no_object_or_draw_of_the_script(run):
    result = run.examples["plot_meddling.py"]
    assert (result["status"], result["findings"]) == ("partial", [])
    assert "would change" in result["reason"] and result["claims"]["by_value"] == 1


def test_a_wrong_comment_is_an_error_unless_a_setting_makes_it_a_note(project):
    project.write(
        "page.rst",
        """
        >>> import random
        >>> print(1)  # 2
        >>> print(3)
        1
        3
        >>> len([])  # raises TypeError
        >>> def unused(x):
        ...     return x  # (2, 3)
        >>> x = random.random()
        >>> x  # 0.25
        >>> x * 2
        0.75
        """,
    )
    assert {f["line"] for f in project.check(".").findings("error")} == {2, 6, 11}
    project.configure('checks = { comment = "note" }')
    run = project.check(".", "--fail-under", "100")
    assert run.status == 0, run.output
    assert [(f["line"], f["code"]) for f in run.findings("note")] == [(2, "output"), (6, "error")]


STALE = """
```python
import numpy as np
x = np.arange(6).reshape(2, 3)  # shape: [rows, 4]
y = x.T  # 3x3x3
a, b = x[0], x.T

# (3,), (2, 3)

print(x[0] * 1.0)  # [0, 1, 3]  # noqa
x.sum().item()  # => 14
x.shape  # Out: (3, 3)
for row in x:
\trow = row[None]\t# (3,)
print(x)
# [[0 1 2]
#  [3 4 6]]
x  #>
int("a")
#>
x.reshape(4)  # Out:
int("b")  # ValueError: invalid literal for int() with base 10: 'c'
```

```python
print("one")
print(2)
```

Output:

```text
one
3
```
"""
MENDED = {
    "[rows, 4]": "[rows, 3]",
    "3x3x3": "3x2",
    "(3,), (2, 3)": "(3,), (3, 2)",
    "[0, 1, 3]": "[0, 1, 2]",
    "=> 14": "=> 15",
    "Out: (3, 3)": "Out: (2, 3)",
    "\t# (3,)": "\t# (1, 3)",
    "4 6]]": "4 5]]",
    "x  #>": "x\n#> array([[0, 1, 2],\n#>        [3, 4, 5]])",
    '"a")\n#>': "\"a\")\n#> ValueError: invalid literal for int() with base 10: 'a'",
    "(4)  # Out:": "(4)  # Out: ValueError: cannot reshape array of size 6 into shape (4,)",
    "10: 'c'": "10: 'b'",
    "one\n3": "one\n2",
}


def test_fix_keeps_the_style_of_each_comment(project):
    project.configure('scope = "all"')
    file = project.root / "page.md"
    file.write_bytes(STALE.replace("\n", "\r\n").encode("utf-8-sig"))
    run = project.docval("fix", ".")
    expected = STALE
    for old, new in MENDED.items():
        expected = expected.replace(old, new)
    assert file.read_bytes().decode() == "\ufeff" + expected.replace("\n", "\r\n"), run.output
    assert run.status == 0


def test_fix_leaves_a_comment_whose_words_could_become_false(project):
    text = """
    >>> import numpy as np
    >>> x = np.ones(8)  # [12]
    >>> print(len(x) == 3)  # should be True: three rows
    >>> print(len(x))  # 3, one for each colour
    """
    project.write("page.rst", text)
    before = (project.root / "page.rst").read_text()
    assert project.docval("fix", ".").status == 1
    assert (project.root / "page.rst").read_text() == before
