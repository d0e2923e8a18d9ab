"""Fetching what came with a message, before its turn begins: files, pictures and speech."""

import asyncio
import logging
import re
import tempfile
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from bot import limits
from bot.agent.context.window import as_data
from bot.agent.progress import Progress
from bot.agent.source import ChatSource
from bot.cards.notices import notify
from bot.cards.phrases import words_of
from bot.gate.crashes import Case, Guard, SetAside
from bot.gate.events import WorkSetAside
from bot.locales import Words
from bot.providers import ModelError
from bot.providers.speech import transcribe
from bot.settings import Settings
from bot.stalls import waiting
from bot.store import Attachment, Incoming, Store, Transaction
from bot.text import cap, shorten, well_formed
from tools import ToolError
from tools.authors import UPLOADS
from tools.documents import NeedsExtra, text_of
from tools.errors import SetupError
from tools.pages import PAGE_CHARS
from tools.workspace import Workspace

log = logging.getLogger(__name__)
Download = Callable[[str], Awaitable[bytes | None]]  # an attachment, by its id


@dataclass(frozen=True)
class Taken:
    for_model: str = ""
    for_person: str = ""
    image: str = ""
    spoken: str = ""  # in the sender's own voice
    is_usable: bool = True


class Uploads:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        source: ChatSource,
        progress: Progress,
        download: Download,
        guard: Guard,
    ) -> None:
        self._settings, self._store, self._source = settings, store, source
        self._progress, self._download, self._guard = progress, download, guard

    async def take_in(self, item: Incoming) -> None:
        """Fetch a message's attachments. Its row changes last, so this can be repeated."""
        self._progress.thinking(item.chat)
        async with self._store.transaction() as tx:
            words = await words_of(tx, item.sender)
        try:
            parts = [await self._take_guarded(item, each, words) for each in item.attachments]
        except SetAside:
            await self._store.retry_until_stored(partial(drop, item))
            return

        async def record(tx: Transaction) -> None:
            if await tx.inbox.get(item.id) != item:  # it was stopped meanwhile
                return
            for said in dict.fromkeys(part.for_person for part in parts if part.for_person):
                await notify(tx, item.chat, said)
            if not item.text and not any(part.is_usable for part in parts):
                await tx.inbox.remove(item)
                return
            text = "\n".join(filter(None, [*(part.for_model for part in parts), item.text]))
            images = [part.image for part in parts if part.image]
            typed = "\n".join(filter(None, [*(part.spoken for part in parts), item.typed]))
            await tx.inbox.update(item, text=text, typed=typed, images=images, attachments=[])

        await self._store.retry_until_stored(record)

    async def _take_guarded(self, item: Incoming, attachment: Attachment, words: Words) -> Taken:
        notice = WorkSetAside("upload", safe_name(attachment.name), item.sender, item.chat)
        case = Case(notice, (item.id, attachment.file_id))
        with waiting():  # downloads and parsers have their limits, and recordings queue
            return await self._guard(case, partial(self._take_one, item, attachment, words))

    async def _take_one(self, item: Incoming, attachment: Attachment, words: Words) -> Taken:
        name = safe_name(attachment.name)

        def failed(key: str, **values: object) -> Taken:
            said = words(f"uploads.{key}", name=name, **values)
            return Taken(f"[{name} was sent, but could not be used.]", said, is_usable=False)

        if (content := await self._download(attachment.file_id)) is None:
            return failed("not_fetched")
        try:
            if attachment.kind in ("voice", "audio"):
                heard = await self._listen(name, content)
                if not heard:
                    return failed("silent")
                if attachment.kind == "voice":
                    return Taken(heard, f"🎤 {heard}", spoken=heard)
                return Taken(as_data(f"recording {name}", heard), f"🎤 {heard}")
            with self._source.workspace(item.chat).in_use() as workspace:
                if not (path := await asyncio.to_thread(save, workspace, name, content)):
                    return failed("no_room")
        except SetupError as error:
            return failed("no_voice", detail=error)
        except (ModelError, ToolError, OSError) as error:
            log.warning("Could not take in %s: %s", name, error)
            return failed("failed", detail=shorten(str(error), 200))
        if attachment.kind == "picture":
            return Taken(f"[Sent the picture {path}]", image=path)
        return await self._read(item, path, words)

    async def _read(self, item: Incoming, path: str, words: Words) -> Taken:
        room = min(PAGE_CHARS, (self._settings.context_tokens or 2 * PAGE_CHARS) // 2)
        try:
            with self._source.workspace(item.chat).in_use() as workspace:
                text = await text_of(workspace.file(path))
            if "\0" in text:
                raise ToolError("It is not UTF-8 text.")
        except ToolError as error:
            key = "uploads.no_office" if isinstance(error, NeedsExtra) else "uploads.unreadable"
            told = f"[Sent the file {path}, which can't be read as text.]"
            return Taken(told, words(key, name=path, detail=error), is_usable=False)
        text = re.sub(r"\r\n?", "\n", text)
        shown = as_data(f"file {path}", cap(text, room // len(item.attachments)))
        return Taken(f"[Sent the file {path}; read_file shows all of it]\n{shown}")

    async def _listen(self, name: str, content: bytes) -> str:
        with tempfile.TemporaryDirectory() as folder:
            await asyncio.to_thread((file := Path(folder, name)).write_bytes, content)
            return shorten(
                well_formed(await transcribe(self._settings, file)), limits.MESSAGE_CHARS
            )


async def drop(item: Incoming, tx: Transaction) -> None:
    if await tx.inbox.get(item.id) == item:  # else it was stopped meanwhile
        await tx.inbox.remove(item)


def safe_name(given: str) -> str:
    """Reduce a name to letters, digits, dashes and one suffix: no folder, hidden file or option."""
    path = Path(unicodedata.normalize("NFC", given))  # a Mac sends "й" as two characters
    stem, suffix = (re.sub(r"[^\w-]+", "_", part).strip("_-") for part in (path.stem, path.suffix))
    return f"{stem[:50] or 'file'}{f'.{suffix[:10]}' if suffix else ''}"


def save(workspace: Workspace, name: str, content: bytes) -> str | None:
    """Save an upload under a name that replaces nothing. Return None if the folder is full."""
    used = sum(file.lstat().st_size for file in workspace.resolve(UPLOADS).glob("*"))
    for number in count(1):
        stem = Path(name).stem if number == 1 else f"{Path(name).stem}-{number}"
        path = f"{UPLOADS}/{stem}{Path(name).suffix}"
        file = workspace.resolve(path)
        if not file.exists():
            break
        if file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content:
            return path
    if used + len(content) > limits.UPLOADS_BYTES:
        return None
    workspace.write(path, content)
    return path
