"""From what a person sent to a row in the inbox."""

import time

from telegram import Message

from bot import limits
from bot.store import Incoming
from bot.telegram.styled import utf16_length
from bot.telegram.visit import Visit
from bot.text import typed_links

NEARLY_FULL = 3800  # Telegram's apps cut a long paste into unmarked pieces of about this size
WAIT_FOR_PIECES = 1.5


async def enqueue(visit: Visit, message: Message, text: str) -> None:
    if not text:
        return await visit.say("chat.unsupported")
    more_may_come = utf16_length(message.text or "") >= NEARLY_FULL
    ready_at = time.time() + WAIT_FOR_PIECES if more_may_come else 0
    queued = await visit.tx.inbox.queued(visit.chat)
    earlier = next((i for i in queued if i.ready_at and i.sender == visit.person.id), None)
    if earlier:
        text, most = f"{earlier.text}\n{text}", limits.MESSAGE_CHARS
        if len(earlier.text) <= most < len(text):
            await visit.say("chat.too_long", most=most)
        # Filled past the brim, so that no short piece is joined on after a gap.
        text = f"{text[:most]}…" if len(text) > most else text
        await visit.tx.inbox.update(earlier, text=text, ready_at=ready_at)
        visit.tx.signal("deadline" if ready_at else "work", visit.chat)
    elif len(queued) >= limits.QUEUED_MESSAGES:
        await visit.say("chat.queue_full", most=limits.QUEUED_MESSAGES)
    else:
        item = Incoming(chat=visit.chat, sender=visit.person.id, text=text, ready_at=ready_at)
        if message.forward_origin:
            item.untrusted = "forward"
        else:
            item.links = typed_links(text)
        await visit.tx.inbox.add(item)
    return None
