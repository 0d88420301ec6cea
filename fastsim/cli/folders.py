"""The files that folders and patterns on a command line stand for."""

import contextlib
import glob
from collections.abc import Iterator, Sequence
from pathlib import Path


def _is_folder(path: Path) -> bool:
    from ..io.formats import identify

    if path.is_dir():
        with contextlib.suppress(ValueError):
            return not identify(path)  # a Zarr store is one recording
    return path.is_dir()


def _is_pattern(path: Path) -> bool:
    return glob.escape(str(path)) != str(path) and not path.exists()


def stands_for_many(path: Path) -> bool:
    return _is_folder(path) or _is_pattern(path)


def _recordings(path: Path) -> Iterator[Path]:
    from ..io.formats import beside

    if _is_folder(path):
        for each in sorted(path.iterdir()):
            if not each.name.startswith(".") and not (each.is_symlink() and _is_folder(each)):
                yield from _recordings(each)
    elif path.suffix.lower() in (".dat", ".atr") and (header := beside(path, ".hea")):
        yield header  # which stands for the whole record
    else:
        yield path


def expand(paths: Sequence[Path], *, without: Path) -> list[Path]:
    """Each file once, in the order given and then by name. Only its name brings in `without`."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path]
        if stands_for_many(path):
            names = glob.glob(str(path), recursive=True) if _is_pattern(path) else [str(path)]
            found = [each for name in sorted(names) for each in _recordings(Path(name))]
            found = [each for each in found if each.resolve() != without.resolve()]
        if not found:
            kind = "pattern matches" if _is_pattern(path) else "folder holds"
            raise ValueError(f"{path}: this {kind} no file to search.")
        for each in found:
            files.setdefault(each.resolve(), each)
    return list(files.values())
