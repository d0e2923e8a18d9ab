"""The child process of tools/documents.py: a document on stdin, its text on stdout.

It holds itself to its limits, so they last even if the bot is killed.
"""

import contextlib
import enum
import io
import resource
import signal
import sys

OFFICE = {".docx": "DocxConverter", ".xlsx": "XlsxConverter", ".pptx": "PptxConverter"}
SUFFIXES = (".pdf", *OFFICE)
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how Office begins an encrypted file, and a .doc


class Fault(enum.IntEnum):
    """Exit codes. Any other failure means a damaged file."""

    NO_EXTRA = 10
    ENCRYPTED = 11
    OLD_OR_ENCRYPTED = 12
    NO_TEXT = 13
    TOO_LONG = 14
    TOO_BIG = 15


def pdf_text(content: bytes) -> str:
    import pypdf

    try:
        pages = pypdf.PdfReader(io.BytesIO(content)).pages
        return "\n\n".join(page.extract_text() for page in pages)
    except pypdf.errors.FileNotDecryptedError:
        sys.exit(Fault.ENCRYPTED)
    except pypdf.errors.LimitReachedError:
        sys.exit(Fault.TOO_BIG)


def office_text(content: bytes, suffix: str) -> str:
    """Read an Office file with its one converter. MarkItDown itself guesses, and can fetch."""
    if content.startswith(COMPOUND_FILE):
        sys.exit(Fault.OLD_OR_ENCRYPTED)
    try:
        import markitdown
    except ModuleNotFoundError:
        sys.exit(Fault.NO_EXTRA)
    converter = getattr(markitdown.converters, OFFICE[suffix])()
    try:
        return str(converter.convert(io.BytesIO(content), markitdown.StreamInfo()).markdown)
    except markitdown.MissingDependencyException:
        sys.exit(Fault.NO_EXTRA)
    except markitdown.ResourceLimitExceeded:
        sys.exit(Fault.TOO_BIG)


def main(suffix: str, seconds: int, memory_bytes: int, most_chars: int) -> None:
    signal.alarm(seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    try:
        content = sys.stdin.buffer.read()
        with contextlib.redirect_stdout(sys.stderr):  # what a library prints is not the text
            text = pdf_text(content) if suffix == ".pdf" else office_text(content, suffix)
    except MemoryError:
        sys.exit(Fault.TOO_BIG)
    if len(text) > most_chars:
        sys.exit(Fault.TOO_LONG)
    if not (text := text.replace("\0", "").strip()):
        sys.exit(Fault.NO_TEXT)
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
