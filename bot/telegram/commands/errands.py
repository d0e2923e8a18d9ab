"""Doing what a command may not do in its transaction: touch a file, or run a tool's own code."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from bot.gate.crashes import Case, Guard, SetAside
from bot.gate.events import WorkSetAside
from bot.store import Chat, Errand, Person, Store, StoreError, Transaction
from bot.telegram.commands.visit import Reply, Visit, Visits

log = logging.getLogger(__name__)
Doer = Callable[[Errand, Person], Awaitable[Reply]]  # must be safe to repeat after a crash


async def say_no_more(_: Visit) -> None:
    return None


class ErrandRunner:
    def __init__(
        self, store: Store, visits: Visits, doers: Mapping[str, Doer], guard: Guard
    ) -> None:
        self._store, self._visits, self._doers = store, visits, doers
        self._guard = guard

    async def run_all(self, chat: Chat) -> None:
        """Do a chat's errands, in order."""
        while True:
            async with self._store.transaction() as tx:
                if not (errand := await tx.errands.oldest(chat)):
                    return
                person = await tx.people.find(errand.person)
            finish = partial(self._finish, errand, person)
            try:
                reply = await self._do_guarded(errand, person)
                async with self._store.transaction() as tx:
                    await finish(reply, tx)
            except StoreError:
                raise
            except Exception:
                log.exception("Could not finish %s", errand.kind)
                async with self._store.transaction() as tx:
                    await finish(lambda visit: visit.say("chat.error"), tx)

    async def _do_guarded(self, errand: Errand, person: Person) -> Reply:
        async def do() -> Reply:
            return await self._doers[errand.kind](errand, person)

        notice = WorkSetAside("errand", errand.kind, errand.person, errand.chat)
        try:
            return await self._guard(Case(notice, (errand.id, errand.kind, errand.words)), do)
        except SetAside:
            return say_no_more

    async def _finish(self, errand: Errand, person: Person, reply: Reply, tx: Transaction) -> None:
        if await tx.errands.get(errand.id):  # else the chat was erased meanwhile
            await tx.errands.remove(errand)
            await reply(self._visits.of(tx, errand.chat, person, errand.tapped))
