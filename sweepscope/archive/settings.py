"""The TOML files that a team keeps in its archive."""

from typing import Annotated

import msgspec

Width = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """settings.toml"""

    notice: str = ""  # shown above every page, to say what the archive holds
    sample: bool = False
    publish_logs: bool = False  # whether the site and reports show the end of a failed job's log
    github_repository: str | None = None
    github_api_url: str | None = None
    bands: dict[str, Width | dict[str, Width]] = {}  # by name, or by hardware and then by name
    pass_marks: dict[str, Share | dict[str, Share]] = {}
