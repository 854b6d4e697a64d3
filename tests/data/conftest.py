import pytest

import fcombine as fc
from fcombine.errors import collect


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write a file, given as text with `|` or newlines between its lines, or as bytes."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="load.csv"):
        data = content if isinstance(content, bytes) else (content.replace("|", "\n") + "\n").encode()
        (tmp_path / name).write_bytes(data)
        return name

    return write


@pytest.fixture
def read(save):
    return lambda content, **options: fc.read_table(save(content), **options)


@pytest.fixture
def said(recwarn):
    """All that the test's reading has said so far."""
    with collect() as messages:
        yield lambda: "\n".join(message.text for message in messages)
