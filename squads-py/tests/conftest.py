from pathlib import Path

import pytest

import squads


@pytest.fixture
def ws(tmp_path: Path) -> squads.Workspace:
    squads.Workspace.init(tmp_path)
    return squads.Workspace(tmp_path, env={})
