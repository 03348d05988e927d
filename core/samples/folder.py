"""Finds the samples in a folder as users keep it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from core.errors import UsageError

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".ppm", ".pgm")
ARRAY_SUFFIXES = (".npy", ".npz")
MOST_FILES = 1_000_000


@dataclass(frozen=True)
class Listing:
    folder: Path
    files: list[str]  # relative to it, shuffled the same way every time, so that any first few are a fair draw
    strays: int

    @property
    def are_pictures(self) -> bool:
        return self.files[0].lower().endswith(PICTURE_SUFFIXES)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for name in self.files:
            status = os.stat(self.folder / name)
            digest.update(ascii((name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
        return digest.hexdigest()


def list_samples(folder: Path) -> Listing:
    """Pictures or arrays, whichever there are more of."""
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.", "Give the folder that holds the samples.")
    pictures: list[str] = []
    arrays: list[str] = []
    count, visited = 0, set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in visited  # a link may lead back up
        visited.add(real)
        folders[:] = sorted(name for name in folders if is_new and not name.startswith((".", "__MACOSX")))
        inside = os.path.relpath(parent, folder)
        for name in (name for name in names if is_new and not name.startswith(".")):
            count += 1
            if name.lower().endswith(PICTURE_SUFFIXES + ARRAY_SUFFIXES) and os.path.isfile(os.path.join(parent, name)):
                kind = pictures if name.lower().endswith(PICTURE_SUFFIXES) else arrays
                kind.append(os.path.normpath(os.path.join(inside, name)))
        if count > MOST_FILES:
            raise UsageError(f"{folder} holds over {MOST_FILES:,} files.", "Give a folder with a few hundred samples.")
    files = max(pictures, arrays, key=len)
    if not files:
        raise UsageError(f"{folder} holds no pictures, .npy or .npz files.", "Give a folder of typical inputs.")
    files.sort(key=lambda name: hashlib.sha256(os.fsencode(name)).digest())
    return Listing(folder, files, count - len(files))
