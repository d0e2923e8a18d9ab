"""The text of a file: plain, PDF or Office."""

import asyncio
import contextlib
import functools
import signal
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import BinaryIO

from tools import document_parser
from tools.changes import digest
from tools.document_parser import Fault
from tools.errors import ToolError
from tools.parsed_texts import ParsedTexts
from tools.redaction import redact
from tools.workspace import MAX_TEXT_BYTES

DOCUMENT_BYTES = 20 * 2**20
TEXT_CHARS = 2_000_000
SECONDS = 30
MEMORY_BYTES = 2**30
PARSERS_AT_ONCE = 2

ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # each thread's buffers count as memory
    "PYTHON_DOTENV_DISABLED": "1",  # no library may load the nearest .env on import
}


class NeedsExtra(ToolError):
    """The file's kind is read by an extra that isn't installed."""


async def text_of(file: Path) -> str:
    """Read a file's text in the way that its suffix calls for, with secrets masked."""
    text, _ = await text_and_hash(file)
    return text


async def text_and_hash(file: Path) -> tuple[str, str]:
    """Also return the hash of the very bytes that were read, or nothing if a parser read them."""
    is_parsed = file.suffix.lower() in document_parser.SUFFIXES
    most = DOCUMENT_BYTES if is_parsed else MAX_TEXT_BYTES
    try:
        if file.stat().st_size > most:
            raise ToolError(f"{file.name!r} is over the limit of {most:,} bytes for its kind.")
        if is_parsed:
            texts = parsed_texts(asyncio.get_running_loop())
            return redact(await texts.get(file, functools.partial(parsed, file))), ""
        content = await asyncio.to_thread(file.read_bytes)
        return redact(content.decode("utf-8-sig")), digest(content)
    except OSError as error:
        raise ToolError(f"{file.name!r} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ToolError(
            f"{file.name!r} is not UTF-8 text. Save it as UTF-8, PDF, .docx, .xlsx or .pptx."
        ) from None


async def parsed(file: Path, source: BinaryIO) -> str:
    """Parse in a process of its own, since a small file can unpack into any amount of work."""
    program = [sys.executable, "-P", document_parser.__file__, file.suffix.lower()]
    program += map(str, (SECONDS, MEMORY_BYTES, TEXT_CHARS))
    async with slots(asyncio.get_running_loop()):
        child = await asyncio.create_subprocess_exec(
            *program, stdin=source, stdout=PIPE, stderr=DEVNULL, env=ENVIRONMENT, cwd="/"
        )
        try:
            text, _ = await child.communicate()
        finally:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            code = await child.wait()
    if code:
        raise refusal(file, code)
    return text.decode()


@functools.lru_cache(maxsize=1)
def slots(_: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(PARSERS_AT_ONCE)


@functools.lru_cache(maxsize=1)
def parsed_texts(_: asyncio.AbstractEventLoop) -> ParsedTexts:
    return ParsedTexts()


def refusal(file: Path, code: int) -> ToolError:
    """Word a parser's failure ourselves, since its message can quote the untrusted file."""
    if code == Fault.NO_EXTRA:
        return NeedsExtra(f'{file.name!r} needs an extra. An admin runs: pip install ".[office]"')
    reasons = {
        Fault.ENCRYPTED: "is protected by a password. Save a copy without one.",
        Fault.OLD_OR_ENCRYPTED: "has a password or an old format. Save a new copy without one.",
        Fault.NO_TEXT: "has no text. If it is a scan, it needs text recognition (OCR) first.",
        Fault.TOO_LONG: f"is over the limit of {TEXT_CHARS:,} characters. Split it.",
        Fault.TOO_BIG: "unpacks into more than the size or memory limit. Split it.",
        -signal.SIGALRM: f"takes more than the limit of {SECONDS} s to read. Split it.",
    }
    damaged = f"is damaged, or is not a {file.suffix.lower()} file."
    return ToolError(f"{file.name!r} {reasons.get(code, damaged)}")
