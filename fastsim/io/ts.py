"""The `.ts` files of the UCR and UEA archives: a case a line, with colons between its channels."""

import contextlib
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..data.recording import Recording
from . import cases, damage
from .options import Reading

_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")


Header = dict[str, list[str]]


def _says(header: Header, tag: str) -> bool:
    return [word.lower() for word in header.get(tag, [])[:1]] == ["true"]


def _lines(path: Path) -> tuple[Header, dict[int, str]]:
    """The header's tags, and the cases by their line numbers."""
    header: Header = {}
    lines = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if not line or line.startswith(("#", "%")):
                continue
            if "data" in header:
                lines[number] = line
            elif line.startswith("@"):
                tag, *words = line.split()
                header[tag[1:].lower()] = words
            else:
                raise ValueError(
                    "This is no .ts file of time series, which has a header that ends in @data. "
                    "If it is a binary video stream, save it as MP4."
                )
    if not lines:
        raise ValueError("It holds no cases.")
    return header, lines


def _damaged(number: int, cause: str) -> ValueError:
    return ValueError(f"Line {number} is damaged: {cause}. {damage.MEND}")


def _split(
    header: Header, lines: dict[int, str], marks: list[str]
) -> tuple[list[list[str]], list[str]]:
    """The text of each case's channels, and its label if the file has them."""
    is_labelled = _says(header, "classlabel") or _says(header, "targetlabel")
    is_stamped = _says(header, "timestamps")
    classes = {name.casefold() for name in header.get("classlabel", [])[1:]}
    gap = re.compile(rf"(?<![^,]) *({'|'.join(map(re.escape, marks))}) *(?![^,])")
    texts, labels, count = [], [], int(header.get("dimensions", [0])[0])
    for number, line in lines.items():
        line = _STAMPED.sub(r"\1", line) if is_stamped else line
        parts = (
            line.split(":") if ":" in line else [line]
        )  # searching is far quicker than splitting
        if is_labelled:
            labels.append(parts.pop().strip())
            if not (parts and labels[-1]) or (classes and labels[-1].casefold() not in classes):
                raise _damaged(number, "it does not end in one of the header's labels")
        if marks:
            parts = [gap.sub("?", part) for part in parts]
        if marks or "?" in line or "" in parts:
            parts = [part.replace("?", "nan") or "nan" for part in parts]
        texts.append(parts)
        if len(parts) != (count := count or len(parts)):
            raise _damaged(number, f"it has {len(parts)} channels, not {count}")
    return texts, labels


def _parse(texts: list[str]) -> NDArray:
    return np.loadtxt(texts, delimiter=",", comments=None, ndmin=2)


def _samples(header: Header, texts: list[list[str]], numbers: list[int]) -> NDArray:
    """`(cases, channels, time)`. The series of each length are parsed in one call."""
    count, series = len(texts[0]), [text for case in texts for text in case]
    with contextlib.suppress(ValueError):  # most sets have one length, and need no counting
        data = _parse(series)
        if data.shape == (len(series), int(header.get("serieslength", data.shape[1:])[0])):
            return data.reshape(len(texts), count, -1)
    lengths = np.array([text.count(",") + 1 for text in series])
    longest = lengths.reshape(-1, count).max(axis=1)
    wanted = int(header.get("serieslength", [longest[0]])[0])
    if _says(header, "equallength") and (longest != wanted).any():
        case = int((longest != wanted).argmax())
        raise _damaged(numbers[case], f"it has {longest[case]} samples, not {wanted}")
    data = np.full((len(series), lengths.max()), np.nan)
    try:
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            data[rows, :length] = _parse([series[row] for row in rows])
    except ValueError:
        for row, text in enumerate(series):
            try:
                _parse([text])
            except ValueError as error:
                cause = str(error).partition(" at row")[0]
                raise _damaged(numbers[row // count], cause) from error
        raise
    return data.reshape(len(texts), count, -1)


def read_collection(path: Path, reading: Reading, by: str | None, labels: bool | None) -> Recording:
    if by == "columns":
        raise ValueError("Its cases are its rows.")
    header, lines = _lines(path)
    texts, classes = _split(header, lines, [m for m in reading.marks if isinstance(m, str)])
    if labels and not classes:
        raise ValueError("Its header says that it has no labels.")
    names = None
    if classes and labels is not False:
        names = np.array(classes, float if _says(header, "targetlabel") else str)
    return cases.of_channels(_samples(header, texts, list(lines)), names, reading.column)


def read(path: Path, reading: Reading) -> Recording:
    return read_collection(path, reading, None, None)
