import pytest

from mocu.inputs.tables import DataTable


@pytest.fixture
def table(tmp_path):
    """Reads this text as a file, with the keys that may stand beside `file`."""

    def read(text, wanted=(), hints=(), **keys):
        (path := tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return DataTable({"file": path} | keys, wanted, hints)

    return read
