"""From what a person sent to a row in the inbox."""

import re
import string
import time

from telegram import Message, MessageEntity

from bot import limits
from bot.agent.context.window import as_data
from bot.agent.uploads import safe_name
from bot.store import Incoming
from bot.telegram.commands.visit import Visit
from bot.telegram.incoming.attachments import attachment_of
from bot.telegram.outgoing.styled import utf16_length
from bot.text import shorten, typed_links, well_formed
from tools.redaction import redact

NEARLY_FULL = 3800  # Telegram's apps cut a long paste into unmarked pieces of about this size
WAIT_FOR_PIECES = 1.5
QUOTE_CHARS = 2000
LAYOUT = frozenset(f"{string.punctuation}{string.whitespace}•—")


async def enqueue(visit: Visit, message: Message, text: str) -> None:
    item = Incoming(chat=visit.chat, sender=visit.person.id, text=text)
    queued = await visit.tx.inbox.queued(visit.chat)
    earlier = next((i for i in queued if i.ready_at and i.sender == visit.person.id), None)
    if message.effective_attachment and not await attach(visit, item, message):
        return
    if message.forward_origin or message.via_bot:
        item.text, item.untrusted = text and as_data("a forwarded message", text), "forward"
    else:
        item.typed, item.links = text, links_typed_in(message, text)
    if not earlier:  # every piece of an album repeats what it replies to
        await add_context(visit, item, message)
    if message.media_group_id or utf16_length(message.text or "") >= NEARLY_FULL:
        item.ready_at = time.time() + WAIT_FOR_PIECES
    if not item.text and not item.attachments:
        await visit.say("chat.listening" if message.text else "chat.unsupported")
    elif earlier:
        await join(visit, earlier, item)
    elif len(queued) >= limits.QUEUED_MESSAGES:
        await visit.say("chat.queue_full", most=limits.QUEUED_MESSAGES)
    else:
        await visit.tx.inbox.add(item)


async def attach(visit: Visit, item: Incoming, message: Message, is_quoted: bool = False) -> bool:
    if not (found := attachment_of(message)):
        await visit.say("chat.unsupported")
        return False
    attachment, size = found
    if size > limits.UPLOAD_BYTES:
        await visit.say("uploads.too_large", name=safe_name(attachment.name))
        return False
    is_own_voice = attachment.kind == "voice" and author_of(message) == visit.person.id
    # A bare mention under one's own voice note makes it the request: the way to speak in a group.
    if (
        attachment.kind == "voice"
        and is_quoted
        and (item.text or item.attachments or not is_own_voice)
    ):
        attachment.kind = "audio"
    item.attachments.append(attachment)
    item.untrusted = item.untrusted if is_own_voice else item.untrusted or "upload"
    return True


def author_of(message: Message) -> int | None:
    """Return the sender, or None if the words may not be their own."""
    is_passed_on = message.forward_origin or message.via_bot or message.sender_chat
    return message.from_user.id if message.from_user and not is_passed_on else None


def byline(message: Message | None) -> str:
    if not message or not message.from_user or not (author := author_of(message)):
        return "someone else"
    name = re.sub(r"\W+", " ", message.from_user.full_name)
    return "you" if author == message.get_bot().id else f"id {author}, named {name}"


def links_typed_in(message: Message, text: str) -> list[str]:
    """List the addresses in a message, those too that Telegram marks without a scheme."""
    marked = message.parse_entities([MessageEntity.URL]).values()
    return typed_links(" ".join([text, *(f"https://{url}" for url in marked if "://" not in url)]))


async def add_context(visit: Visit, item: Incoming, message: Message) -> None:
    """Put what the message replies to, or quotes, before its text."""
    answered = message.reply_to_message
    if answered and answered.forum_topic_created:  # in a topic, all reply to its opening
        answered = None
    if answered and attachment_of(answered):
        await attach(visit, item, answered, is_quoted=True)
    whole = (answered.text or answered.caption or "") if answered else ""
    if quoted := well_formed(message.quote.text if message.quote else whole):
        source = f"the message that this replies to, by {byline(answered)}"
        shown = as_data(source, shorten(quoted, QUOTE_CHARS))
        item.text = f"{shown}\n{item.text}".strip()
        if not answered or not await brings_nothing_foreign(visit, answered, quoted):
            item.untrusted = item.untrusted or "quote"


async def brings_nothing_foreign(visit: Visit, answered: Message, quoted: str) -> bool:
    """Say whether a quote is the person's own words, or ours that no untrusted text has shaped."""
    if (author := author_of(answered)) != answered.get_bot().id:
        return author == visit.person.id
    conversation = await visit.tx.conversations.find(visit.chat)
    sent, is_alone = answered.date.timestamp() + 1, conversation.speakers == [visit.person.id]
    recent = await visit.tx.history.spoken_before(visit.chat, "assistant", sent, 5)
    # It may be from any reply that holds its words, so all of those must be clean.
    holders = [entry for entry in recent if substance(quoted) in substance(entry.text)]
    return bool(holders) and all(
        not entry.untrusted
        and (not visit.in_group or (is_alone and entry.id > conversation.starts_after))
        for entry in holders
    )


def substance(text: str) -> str:
    """Keep what is the same before and after Markdown is laid out, hidden characters included."""
    return "".join(char for char in text if char not in LAYOUT)


async def join(visit: Visit, earlier: Incoming, piece: Incoming) -> None:
    text, most = redact("\n".join(filter(None, [earlier.text, piece.text]))), limits.MESSAGE_CHARS
    if len(earlier.text) <= most < len(text):
        await visit.say("chat.too_long", most=most)
    attachments = earlier.attachments + [
        a for a in piece.attachments if a not in earlier.attachments
    ]
    if len(attachments) > limits.UPLOADS_PER_MESSAGE:
        await visit.say("uploads.too_many", most=limits.UPLOADS_PER_MESSAGE)
    await visit.tx.inbox.update(
        earlier,
        # Filled past the brim, so that no short piece is joined on after a gap.
        text=f"{text[:most]}…" if len(text) > most else text,
        typed="\n".join(filter(None, [earlier.typed, piece.typed]))[:most],
        attachments=attachments[: limits.UPLOADS_PER_MESSAGE],
        links=[*earlier.links, *piece.links],
        untrusted=earlier.untrusted or piece.untrusted,
        ready_at=piece.ready_at,
    )
    visit.tx.signal("deadline" if piece.ready_at else "work", visit.chat)
