"""Delivers the outbox: each chat in order, none waiting for another."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, InputFile, ReplyParameters
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from bot.cards.card import CardView, CardWriter
from bot.cards.notices import tell
from bot.cards.phrases import words_of
from bot.gate.copies import is_in_a_burst
from bot.stalls import Stalls
from bot.store import Button, Card, Chat, Outgoing, Store, StoreError, Transaction
from bot.store.spool import Spool
from bot.store.store import Writes
from bot.telegram.addresses import Addresses
from bot.telegram.api import NO_PREVIEW, seconds_to_wait
from bot.telegram.outgoing import cards, markdown
from bot.telegram.outgoing.order import next_to_send
from bot.telegram.outgoing.pacing import Pacer
from bot.telegram.outgoing.plan_sender import PlanSender
from bot.telegram.outgoing.retries import Retries, Unconfirmed
from bot.telegram.outgoing.styled import MAX_LENGTH, Styled
from bot.telegram.places import PLACES

log = logging.getLogger(__name__)
T = TypeVar("T")
ROOM_FOR_WARNING = 200
CANNOT_SEND = "a chat's sender is stuck"
Request = Callable[[int, int | None, float], Awaitable[T]]  # given a chat, a topic and a time limit


@lru_cache(maxsize=32)
def parts_of(text: str, kind: str) -> list[Styled]:
    room = MAX_LENGTH - (ROOM_FOR_WARNING if cards.MARK in text else 0)
    return (markdown.render(text) if kind == "reply" else Styled(text)).split(room)


def keyboard(rows: Sequence[Sequence[Button]]) -> InlineKeyboardMarkup | None:
    buttons = [[InlineKeyboardButton(b.label, callback_data=b.data) for b in row] for row in rows]
    return InlineKeyboardMarkup(buttons) if buttons else None


class Sender:
    def __init__(
        self,
        store: Store,
        spool: Spool,
        writer: CardWriter,
        bot: Bot,
        addresses: Addresses,
        pacer: Pacer,
        stalls: Stalls,
    ) -> None:
        self.store, self.spool, self.writer, self.stalls = store, spool, writer, stalls
        self.bot, self.addresses, self.pacer = bot, addresses, pacer
        self._plans = PlanSender(writer, self._send_file, self.write)

    async def drain(self, chat: Chat) -> None:
        while True:
            # First, so that a card is drawn at the last moment.
            await self.pacer.until_free(chat.id)
            covered: list[Outgoing] = []
            try:
                async with self.store.transaction() as tx:
                    if not (queue := await tx.outbox.queued(chat)):
                        return
                    item = next_to_send(queue)
                    covered = await sent_as_one(tx, item, queue)
                    deliver = await self._prepare(tx, item, covered)
                record = await deliver()
            except (Forbidden, BadRequest) as error:
                log.warning("Chat %s cannot be sent a %s: %s", chat, item.kind, error)
                record = partial(undeliverable, covered, is_unknown=isinstance(error, Unconfirmed))
            except Exception as error:
                if isinstance(error, StoreError | TelegramError) or not covered:
                    raise
                log.exception("Could not send a %s", item.kind)  # the rest must not wait behind it
                record = partial(undeliverable, covered)
            await self.store.retry_until_stored(record)
            if item.spooled:
                await self.spool.remove(item.spooled)

    async def _prepare(
        self, tx: Transaction, item: Outgoing, covered: list[Outgoing]
    ) -> Callable[[], Awaitable[Writes]]:
        if item.kind == "card":
            card = await tx.cards.get(item.text)
            if card and card.plan:
                return await self._plans.prepare(tx, card, covered)
            call = await tx.calls.get(card.call) if card else None
            view = await self.writer.view_of(tx, card, call) if card and call else None
            silent = bool(
                card and call and not card.message and await is_in_a_burst(tx, card, call)
            )
            return partial(self._send_card, covered, card, view, silent)
        if item.kind in ("file", "delete"):
            return partial(self._send_other, await tx.outbox.get(item.id) or item)
        warning = ""
        if cards.MARK in item.text:
            warning = (await words_of(tx, await reader_in(tx, item.chat)))("chat.not_a_card")
        return partial(self._send_part, item, warning)

    async def _send_part(self, item: Outgoing, warning: str) -> Writes:
        is_long = len(item.text) > MAX_LENGTH
        parts = (
            await asyncio.to_thread(parts_of, item.text, item.kind)
            if is_long
            else parts_of(item.text, item.kind)
        )
        is_last = item.parts_sent + 1 >= len(parts)
        sent = None
        for part in parts[item.parts_sent :][:1]:
            # After splitting, so that no cut can part the mark from its warning.
            shown = part.after(f"{warning}\n") if cards.MARK in part.text else part
            buttons = item.buttons if is_last else []
            sent = await self.write(item.chat, shown, buttons, under=item.under, silent=item.silent)
        if is_last:
            return partial(delivered, item, sent)
        parts_sent = item.parts_sent + 1
        return lambda tx: tx.outbox.update(item, parts_sent=parts_sent)

    async def _send_other(self, item: Outgoing) -> Writes:
        if item.spooled:
            with (self.spool.folder / item.spooled).open("rb") as file:
                in_pieces = InputFile(file, item.text, read_file_handle=False)
                await self._send_file(item.chat, item.text, in_pieces, silent=item.silent)
        elif item.kind == "file":
            await self._send_file(item.chat, item.text, item.content or b"", silent=item.silent)
        else:
            with contextlib.suppress(TelegramError):  # only tidying, so it takes no send's turn
                await self.bot.delete_message(self.addresses.current(item.chat), int(item.text))
        return lambda tx: tx.outbox.remove(item)

    async def _send_file(
        self,
        chat: Chat,
        name: str,
        content: bytes | InputFile,
        urgent: bool = False,
        silent: bool = False,
    ) -> None:
        send = partial(
            self.bot.send_document,
            document=content,
            filename=name,
            disable_notification=silent or None,
            write_timeout=120,
        )
        await self.call(
            chat,
            lambda to, topic, seconds: send(to, message_thread_id=topic, read_timeout=seconds),
            urgent,
            is_file=True,
        )

    async def _send_card(
        self, covered: list[Outgoing], card: Card | None, view: CardView | None, silent: bool
    ) -> Writes:
        message = card.message if card else None
        if card and view and not card.unreachable:
            if not message and not cards.fits(view):
                # If this fails, so does the card: nothing can be approved unseen.
                name, content = f"{view.tool}.txt", view.in_full().encode()
                await self._send_file(card.chat, name, content, urgent=True, silent=True)
            buttons = cards.keyboard_of(view, card.id)
            message = await self.write(
                card.chat, cards.lay_out(view), buttons, message, True, silent=silent
            )

        async def record(tx: Transaction) -> None:
            if card:
                await tx.cards.update(card, message=message)
            for item in covered:
                await tx.outbox.remove(item)

        return record

    async def write(
        self,
        chat: Chat,
        content: Styled,
        buttons: Sequence[Sequence[Button]],
        message: int | None = None,
        urgent: bool = False,
        under: int | None = None,
        silent: bool = False,
    ) -> int:
        """Send a message, or rewrite one. Returns its id."""
        options: dict[str, Any] = {
            "text": content.text,
            "entities": content.entities() or None,
            "reply_markup": keyboard(buttons),
            "link_preview_options": NO_PREVIEW,
        }

        async def attempt(to: int, topic: int | None, seconds: float) -> int:
            options["read_timeout"] = seconds
            if not message:
                answers = (
                    ReplyParameters(under, allow_sending_without_reply=True) if under else None
                )
                sent = await self.bot.send_message(
                    to,
                    message_thread_id=topic,
                    reply_parameters=answers,
                    disable_notification=silent or None,
                    **options,
                )
                return sent.id
            await self.bot.edit_message_text(chat_id=to, message_id=message, **options)
            return message

        try:
            return await self.call(chat, attempt, urgent)
        except BadRequest as error:
            if message and "not modified" in error.message.lower():
                return message
            if message and any(
                s in error.message.lower() for s in ("to edit not found", "be edited")
            ):
                if not buttons:
                    return message
                return await self.write(chat, content, buttons, None, urgent, silent=silent)
            if not content.spans or "not found" in error.message.lower():
                raise
            return await self.write(
                chat, Styled(content.text), buttons, message, urgent, silent=silent
            )

    async def call(
        self, chat: Chat, request: Request[T], urgent: bool = False, is_file: bool = False
    ) -> T:
        """Make a request at the chat's pace, until it goes through or never can."""
        try:
            return await self._keep_trying(chat, request, urgent, Retries(self.bot, is_file))
        finally:
            self.stalls.end(CANNOT_SEND, chat)

    async def _keep_trying(
        self, chat: Chat, request: Request[T], urgent: bool, retries: Retries
    ) -> T:
        topic = chat.topic or None
        while True:
            try:
                async with self.pacer.turn(chat.id, urgent=urgent):
                    return await request(self.addresses.current(chat), topic, retries.patience)
            except RetryAfter as error:
                self.pacer.hold(chat.id, seconds_to_wait(error))
            except ChatMigrated as error:
                if error.new_chat_id == self.addresses.current(chat):
                    self.pacer.hold(chat.id, await retries.pause_after(error))
                await self.store.retry_until_stored(
                    partial(self.addresses.move, old=chat.id, new=error.new_chat_id)
                )
            except BadRequest as error:
                if not topic or not any(
                    s in error.message.lower() for s in ("thread not", "topic_")
                ):
                    raise
                topic = None  # the topic is gone or closed, but its group is still there
            except Forbidden:
                raise
            except TelegramError as error:
                log.warning("Cannot send to chat %s just now: %s", chat, error)
                self.pacer.hold(chat.id, await retries.pause_after(error))
            self.stalls.begin(CANNOT_SEND, chat)


async def sent_as_one(tx: Transaction, item: Outgoing, queue: list[Outgoing]) -> list[Outgoing]:
    """List what sending the item settles: for a card, every redrawing of its message."""
    if item.kind != "card":
        return [item]
    drawn = {item.text, *(card.id for card in await tx.cards.sharing_a_message(item.text))}
    return [other for other in queue if other.kind == "card" and other.text in drawn]


async def reader_in(tx: Transaction, chat: Chat) -> int:
    """Say whose language to use: in a group, that of whoever asked last."""
    return PLACES.owner(chat) or (await tx.conversations.find(chat)).requester


async def delivered(item: Outgoing, message: int | None, tx: Transaction) -> None:
    await tx.outbox.remove(item)
    if message and item.question and (question := await tx.questions.get(item.question)):
        await tx.questions.update(question, message=message)


async def undeliverable(items: list[Outgoing], tx: Transaction, is_unknown: bool = False) -> None:
    for item in items:
        await tx.outbox.remove(item)
    if items[0].kind == "card" and (card := await tx.cards.get(items[0].text)):
        for lost in await tx.cards.in_plan(card.plan) if card.plan else [card]:
            await tx.cards.update(lost, unreachable=True)
            await tx.cards.refresh(lost.call)
        if not card.message:
            await tell(tx, card.chat, card.reader, "card.undelivered")
    elif items[0].kind == "file":
        reader = await reader_in(tx, items[0].chat)
        key = "chat.file_unconfirmed" if is_unknown else "chat.file_refused"
        await tell(tx, items[0].chat, reader, key, name=items[0].text)
    elif items[0].kind == "reply":
        await tell(tx, items[0].chat, await reader_in(tx, items[0].chat), "chat.error")
