"""Each JSON file here is what surface.py printed for a release. Never change one: what it lists must keep working."""

import json
from pathlib import Path

import pytest

from tests.release.surface import PARTS

RELEASES = [json.loads(path.read_text()) for path in Path(__file__).parent.glob("*.json")]


@pytest.mark.parametrize("part", PARTS)
def test_all_that_was_released_is_still_there(part, tmp_path):
    released = {fact for release in RELEASES for fact in release[part]}
    assert released
    assert sorted(released - set(PARTS[part](tmp_path))) == []
