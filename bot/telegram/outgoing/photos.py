"""Sending a picture as a photo, and any other file as a document."""

import logging
import re
from pathlib import Path

from telegram import InputFile
from telegram.constants import FileSizeLimit
from telegram.error import BadRequest

from bot.store import Outgoing
from bot.telegram.outgoing.courier import Courier
from bot.telegram.outgoing.retries import Unconfirmed

log = logging.getLogger(__name__)
PICTURE = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP", re.DOTALL)  # a GIF would stop moving


async def send_photo_or_document(courier: Courier, item: Outgoing, path: Path) -> None:
    """Send a file once. Telegram judges a picture's dimensions, and refuses what doesn't fit."""
    with path.open("rb") as file:
        is_picture = PICTURE.match(file.read(12))
        file.seek(0)
        content = InputFile(file, item.text, read_file_handle=False)  # it is read in pieces
        if is_picture and path.stat().st_size <= FileSizeLimit.PHOTOSIZE_UPLOAD:
            try:
                await courier.send_photo(item.chat, content, item.silent)
                return
            except Unconfirmed:
                raise  # it may have arrived
            except BadRequest as error:
                log.info("A picture goes to chat %s as a document: %s", item.chat, error)
        await courier.send_file(item.chat, item.text, content, silent=item.silent)
