"""The files that come with a message."""

import asyncio
import logging
from itertools import islice
from pathlib import Path

from telegram import Bot, Message
from telegram.error import BadRequest, TelegramError

from bot import limits
from bot.agent.context.pictures import MEDIA_TYPES
from bot.store import Attachment
from bot.telegram.api import backoff

log = logging.getLogger(__name__)
TRIES = 5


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
        name = (message.audio.file_name or "audio.mp3") if message.audio else own
        is_theirs = not (message.audio or message.forward_origin or message.via_bot)
        speech = Attachment(
            kind="voice" if is_theirs else "audio", file_id=sound.file_id, name=name
        )
        return speech, sound.file_size or 0
    if (document := message.document) and not message.animation:
        name, size = document.file_name or f"file-{stamp}", document.file_size or 0
        is_picture = Path(name).suffix.lower() in MEDIA_TYPES and size <= limits.IMAGE_BYTES
        file = Attachment(
            kind="picture" if is_picture else "document", file_id=document.file_id, name=name
        )
        return file, size
    return None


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
