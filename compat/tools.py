"""What the parts of the check share."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "compat/release"


class Failure(Exception):
    """A command that a part needs has failed."""


def output(*command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Runs a command in the repository's root, and returns its standard output."""
    done = subprocess.run(command, check=False, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise Failure(f"{Path(command[0]).name} ended with status {done.returncode}")
    return done.stdout
