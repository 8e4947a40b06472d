"""Compile work on the demo's history, one search for each planted fault."""

import argparse
import json
import shutil
from pathlib import Path

from . import measure, require
from ._race import Case, git, note, race, report


def add_arguments(group: argparse.ArgumentParser) -> None:
    pass
