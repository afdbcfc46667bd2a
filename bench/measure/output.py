# SPDX-License-Identifier: GPL-2.0
"""Output files that are written whole or not at all."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .guest import Failure


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of path if the block ends well."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise Failure(f"cannot write {path}: there is no folder {path.parent}")
    if target.exists() and not target.is_file():
        raise Failure(f"cannot write {path}: it is not a regular file")
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(target)
