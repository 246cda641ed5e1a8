import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent))


@pytest.fixture(autouse=True)
def fresh_imports(monkeypatch, tmp_path_factory):
    """Suites in different folders use the same module names."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    scratch = str(tmp_path_factory.getbasetemp())
    for name, module in list(sys.modules.items()):
        if name in ("rooms", "receptionist") or scratch in str(vars(module).get("__file__")):
            del sys.modules[name]
