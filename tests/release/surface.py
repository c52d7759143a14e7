"""What the last release's manual showed, and what has been withdrawn since."""

import tomllib
from pathlib import Path

SURFACE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
BREAKS = SURFACE["breaks"]


def unlisted(broken):
    return [name for name in broken if name not in BREAKS]
