"""The text of a file, which may be gzipped or in UTF-16."""

import codecs
import functools
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .layout import is_comment

_HEAD_CELLS, _HEAD_ROWS, _HEAD_LINES = 20_000, 200, 2_000
_TAIL_BYTES = 1 << 16
_OPEN_QUOTE = re.compile(r'(^|[,;\t|])"[^"]*$')
_MOST_WRAPS = 3


def refuse_binary(text: str) -> None:
    """About one byte in twelve of packed data is a control code. Text holds a stray one at most."""
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", text)) > 1 + len(text) // 100:
        raise ValueError(
            "This is a binary file, in no format that can be read. Unpack it if it is an archive, "
            "or export it, such as to CSV in UTF-8."
        )


def _whole_rows(lines: dict[int, str]) -> dict[int, str]:
    """With the lines joined that a quoted cell runs over, as a spreadsheet's wrapped name does."""
    for at in [
        at for at, line in lines.items() if line.count('"') % 2 and _OPEN_QUOTE.search(line)
    ]:
        later = range(at + 1, at + 1 + _MOST_WRAPS)
        last = next((each for each in later if lines.get(each, "").count('"') % 2), None)
        if last and at in lines:
            lines[at] += "".join("\n" + lines.pop(each, "") for each in range(at + 1, last + 1))
    return lines


class Source:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.is_gzipped = file.read(2) == b"\x1f\x8b"
        with self._bytes() as file:
            start = file.read(1024)
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self.encoding = "utf-16" if is_utf16 else "utf-8-sig"
        refuse_binary(start.decode(self.encoding, errors="replace"))

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.is_gzipped else self.path.open("rb") as file:
                yield file  # type: ignore[misc]
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"This gzip file is damaged or truncated: {error}") from error

    def head(self, skip: int) -> tuple[dict[int, str], bool]:
        """The first lines that are not blank, by number, and whether all end in LF or CRLF."""
        lines, rows, size = [], 0, 0
        with self._bytes() as raw, io.TextIOWrapper(raw, self.encoding, "replace", "") as file:
            for line in file:
                lines.append(line)
                if len(lines) > skip and line.strip() and not is_comment(line):
                    # Settings start with a word, and there may be hundreds above the data.
                    rows += 1 if line.lstrip('"')[:1].isalpha() else _HEAD_LINES // _HEAD_ROWS
                    size += len(line)
                    if rows >= _HEAD_LINES or (size > 10 * _HEAD_CELLS and len(lines) > skip + 10):
                        break
        text = "".join(lines)
        refuse_binary(text)
        numbered = enumerate(re.split(r"\r*\n|\r", text))
        head = {at: line for at, line in numbered if at >= skip and line.strip(" ")}
        if re.fullmatch('"?sep=."?', head.get(0, "")):  # a hint for Excel, and no name
            del head[0]
        return _whole_rows(head), not re.search(r"\r[^\n]", text)

    @functools.cached_property
    def text(self) -> str:
        with self._bytes() as file:
            return file.read().decode(self.encoding, errors="replace")

    def tail(self) -> str:
        if self.is_gzipped or self.encoding == "utf-16":
            return self.text[-_TAIL_BYTES:]
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - _TAIL_BYTES, 0))
            return file.read().decode(errors="replace")

    def for_polars(self) -> Path | bytes:
        """Polars unpacks gzip itself, but reads only UTF-8."""
        return self.text.encode() if self.encoding == "utf-16" else self.path.absolute()
