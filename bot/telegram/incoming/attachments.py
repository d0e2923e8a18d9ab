"""The files that come with a message."""

import asyncio
import logging
from itertools import islice
from pathlib import Path

from telegram import Audio, Bot, Document, Message
from telegram.error import BadRequest, TelegramError

from bot import limits
from bot.agent.context import pictures
from bot.providers.speech import RECORDINGS
from bot.store import Attachment
from bot.telegram.api import backoff

log = logging.getLogger(__name__)
TRIES = 5
SUFFIX_BY_TYPE = {
    "image/jpeg": ".jpg",
    "image/png": ".png",
    "image/webp": ".webp",
    "image/heic": ".heic",
    "image/heif": ".heif",
    "audio/mpeg": ".mp3",
    "audio/mp4": ".m4a",
    "audio/x-m4a": ".m4a",
    "audio/ogg": ".ogg",
    "audio/wav": ".wav",
    "audio/x-wav": ".wav",
    "audio/flac": ".flac",
    "audio/webm": ".weba",
}


def attachment_of(message: Message) -> tuple[Attachment, int] | None:
    """Return a message's attachment and its size, or None if it has none that we can use."""
    stamp = f"{message.date:%Y%m%d}-{message.id}"
    if message.photo:
        fitting = [size for size in message.photo if (size.file_size or 0) <= limits.IMAGE_BYTES]
        photo = max(fitting or message.photo, key=lambda size: size.width)
        picture = Attachment(kind="picture", file_id=photo.file_id, name=f"photo-{stamp}.jpg")
        return picture, photo.file_size or 0
    if sound := message.voice or message.video_note or message.audio:
        own = f"voice-{stamp}.{'ogg' if message.voice else 'mp4'}"
        name = name_of(message.audio, "audio", ".mp3") if message.audio else own
        is_theirs = not (message.audio or message.forward_origin or message.via_bot)
        speech = Attachment(
            kind="voice" if is_theirs else "audio", file_id=sound.file_id, name=name
        )
        return speech, sound.file_size or 0
    if (document := message.document) and not message.animation:
        name = name_of(document, f"file-{stamp}")
        is_picture = Path(name).suffix.lower() in pictures.SUFFIXES
        file = Attachment(
            kind="picture" if is_picture else "document", file_id=document.file_id, name=name
        )
        return file, document.file_size or 0
    return None


def name_of(file: Audio | Document, usual_name: str, usual_suffix: str = "") -> str:
    """Return a file's name. If its suffix doesn't say what it is, its media type gives one."""
    name = file.file_name or usual_name
    if Path(name).suffix.lower() in (*pictures.SUFFIXES, *RECORDINGS):
        return name
    return name + SUFFIX_BY_TYPE.get(file.mime_type or "", "" if file.file_name else usual_suffix)


async def download(bot: Bot, file_id: str) -> bytes | None:
    for delay in islice(backoff(), TRIES):
        try:
            file = await bot.get_file(file_id)
            if (file.file_size or 0) > limits.UPLOAD_BYTES:
                return None
            return bytes(await file.download_as_bytearray(read_timeout=60))
        except TelegramError as error:
            log.warning("Could not download a file: %s", error)
            if isinstance(error, BadRequest):
                return None
            await asyncio.sleep(delay)
    return None
