"""Real torch in real workers. A function whose name starts with `wrong` must fail."""

import pytest
from support import Project

pytestmark = pytest.mark.process
EXAMPLES = {
    "replayed": """
        >>> x = torch.randn(3)
        >>> x
        tensor([ 0.5410, -0.2934,  1.5700])
        >>> 2 * x
        tensor([ 1.0820, -0.5869,  3.1401])
        >>> x.argmax()
        tensor(2)
        >>> x[x > 0]
        tensor([0.5410, 1.5700])
        >>> x.tan()
        tensor([ 6.0079e-01, -3.0215e-01,  1.3219e+03])
    """,
    "wrong_after_replay": """
        >>> x = torch.randn(2)
        >>> print(x)
        tensor([ 0.5410, -0.2934])
        >>> 2 * x
        tensor([ 1.0820, -0.5968])
    """,
    "wrong_index_after_replay": """
        >>> x = torch.randn(2)
        >>> x
        tensor([ 0.5410, -0.2934])
        >>> x.argmax()
        tensor(1)
    """,
    "wrong_in_numpy": """
        >>> a = np.random.rand(2)
        >>> a
        array([0.25, 0.5 ])
        >>> a.sum()
        np.float64(0.85)
    """,
    "drawn_from_a_printed_input": """
        >>> p = torch.rand(3)
        >>> p
        tensor([0.0300, 0.9700, 0.5000])
        >>> torch.bernoulli(p)
        tensor([1., 0., 1.])
    """,
    "printed_factors_of_an_unprinted_draw": """
        >>> a = torch.randn(8)
        >>> sign, size = a.sign(), a.abs()
        >>> sign
        tensor([ 1., -1.,  1.,  1., -1., -1.,  1., -1.])
        >>> size
        tensor([0.5410, 0.2934, 2.1788, 0.5684, 1.0845, 1.3986, 0.4033, 0.8380])
        >>> torch.dist(a, sign * size.log().exp())
        tensor(1.2345e-07)
    """,
    "other_signs": """
        >>> a = torch.randn(2, 2)
        >>> a
        tensor([[ 3.0000,  0.0000],
                [ 4.0000,  5.0000]])
        >>> u, s, vh = torch.linalg.svd(a)
        >>> u
        tensor([[ 0.3162, -0.9487],
                [ 0.9487,  0.3162]])
        >>> torch.dist(u @ s.diag() @ vh, a)
        tensor(3.1234e-07)
    """,
    "varying_size": """
        >>> (torch.rand(40) > 0.5).nonzero()
        tensor([[ 3],
                [17]])
    """,
    "wrong_fixed_size_beside_it": """
        >>> (torch.rand(40) > 0.5).nonzero()
        tensor([[ 3, 1],
                [17, 2]])
    """,
    "wrong_constant_elements": """
        >>> torch.rand(2, 2).triu()
        tensor([[0.1234, 0.0000],
                [0.5678, 0.9012]])
    """,
    "wrong_although_seeded": """
        >>> _ = torch.manual_seed(0)
        >>> torch.rand(1)
        tensor([0.1234])
    """,
    "wrong_grad_fn": """
        >>> torch.randn(1, requires_grad=True) * 2
        tensor([0.1234], grad_fn=<AddBackward0>)
    """,
    "uninitialised": """
        >>> torch.empty(2)
        tensor([4.0012e-41, 7.0100e+22])
        >>> torch.empty(2, dtype=torch.int32)
        tensor([12345, -7], dtype=torch.int32)
        >>> np.empty(2)
        array([1.5e-300, 2.5e+100])
    """,
    "wrong_uninitialised_dtype": """
        >>> torch.empty(1, dtype=torch.int64)
        tensor([9.4064e+13])
    """,
    "wrong_nan_beside_garbage": """
        >>> x = torch.empty(2)
        >>> _ = x.fill_(-1)
        >>> x.sqrt()
        tensor([1., 1.])
    """,
    "state_put_back": """
        >>> with torch.random.fork_rng():
        ...     x = torch.rand(2)
        >>> x
        tensor([0.1234, 0.5678])
    """,
    "number_in_a_string": """
        >>> f"loss {torch.randn(1).item():7.3f} on train"
        'loss -10.123 on train'
    """,
    "wrong_word_in_a_string": """
        >>> f"loss {torch.rand(1).item():.3f} on train"
        'loss 0.123 on test'
    """,
    "double_by_default": """
        >>> torch.set_default_dtype(torch.double)
        >>> torch.randn(1)
        tensor([0.1234], dtype=torch.float64)
        >>> torch.tensor([1j])
        tensor([0.+1.j], dtype=torch.complex128)
    """,
    "wrong_single_by_default": """
        >>> torch.set_default_dtype(torch.float64)
        >>> torch.ones(1)
        tensor([1.], dtype=torch.float32)
    """,
    "salted": """
        >>> hash("a")
        -123456789012345
    """,
    "wrong_hash": """
        >>> hash(3)
        4
    """,
    "threads_of_the_machine": """
        >>> torch.get_num_threads()
        96
    """,
    "wrong_threads_of_the_example": """
        >>> torch.set_num_threads(1)
        >>> torch.get_num_threads()
        96
    """,
    "unseedable": """
        >>> np.random.default_rng().random(2)
        array([0.12345678, 0.87654321])
    """,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("random") / "project")
    functions = (f'def {name}():\n    """{text}"""\n' for name, text in EXAMPLES.items())
    project.write("draws.py", "import numpy as np\nimport torch\n" + "".join(functions))
    return project


@pytest.fixture(scope="module")
def shared(project):
    return project.check("--no-cache")


@pytest.mark.parametrize("name", EXAMPLES)
def test_verdict(shared, name):
    example = shared.examples[f"draws.{name}"]
    codes = [finding["code"] for finding in example["findings"] if finding["severity"] == "error"]
    expected = ("failed", ["output"]) if name.startswith("wrong") else ("passed", [])
    assert (example["status"], codes) == expected, example["findings"]


def test_what_follows_a_printed_input_counts_by_value(shared):
    claims = shared.examples["draws.replayed"]["claims"]
    assert (claims["by_structure"], claims["by_value"]) == (1, 4)


def test_isolation_changes_no_verdict(project, shared):
    assert project.check("--no-cache", "--isolate").statuses == shared.statuses
