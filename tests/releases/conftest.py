import json
import shutil
from pathlib import Path

import pytest

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
assert RELEASES, "no release is pinned, so these tests would all skip"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """Copies what a release stored into the working folder."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text("utf-8"))
