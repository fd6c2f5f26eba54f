"""Builds the cells, outputs and files of Jupyter notebooks."""

import json
import textwrap

PYTHON = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
#: One transparent pixel.
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4"
    "2mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def lines(text):
    return [line for line in text.replace("\n", "\n\0").split("\0") if line]


def code(source, *outputs, tags=(), count=None):
    return {
        "cell_type": "code",
        "execution_count": count,
        "metadata": {"tags": list(tags)} if tags else {},
        "outputs": list(outputs),
        "source": lines(textwrap.dedent(source).strip("\n")),
    }


def markdown(source):
    return {"cell_type": "markdown", "metadata": {}, "source": lines(source)}


def stream(text, name="stdout"):
    return {"name": name, "output_type": "stream", "text": lines(text)}


def display(text, forms=None):
    data = {**(forms or {}), "text/plain": lines(text)}
    return {"data": data, "metadata": {}, "output_type": "display_data"}


def result(text, forms=None):
    return display(text, forms) | {"execution_count": 1, "output_type": "execute_result"}


def picture(data=PNG):
    return display("<Figure size 640x480 with 1 Axes>", {"image/png": data})


def error(name, message):
    last = f"\x1b[0;31m{name}\x1b[0m: {message}"
    return {"ename": name, "evalue": message, "output_type": "error", "traceback": ["...", last]}


def notebook(*cells, metadata=PYTHON, indent=1, joined=False):
    """The text of a file, as Jupyter writes it. `joined` stores each source as one string."""
    if joined:
        cells = [cell | {"source": "".join(cell["source"])} for cell in cells]
    data = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(data, indent=indent, ensure_ascii=False) + "\n"


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1
