"""Doing what a command may not do in its transaction: touch a file, or run a tool's own code."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from bot.store import Chat, Errand, Person, Store, StoreError, Transaction
from bot.telegram.commands.visit import Reply, Visits

log = logging.getLogger(__name__)
Doer = Callable[[Errand, Person], Awaitable[Reply]]  # must be safe to repeat after a crash


class ErrandRunner:
    def __init__(self, store: Store, visits: Visits, doers: Mapping[str, Doer]) -> None:
        self._store, self._visits, self._doers = store, visits, doers

    async def run_all(self, chat: Chat) -> None:
        """Do a chat's errands, in order."""
        while True:
            async with self._store.transaction() as tx:
                if not (errand := await tx.errands.oldest(chat)):
                    return
                person = await tx.people.find(errand.person)
            finish = partial(self._finish, errand, person)
            try:
                reply = await self._doers[errand.kind](errand, person)
                async with self._store.transaction() as tx:
                    await finish(reply, tx)
            except StoreError:
                raise
            except Exception:
                log.exception("Could not finish %s", errand.kind)
                async with self._store.transaction() as tx:
                    await finish(lambda visit: visit.say("chat.error"), tx)

    async def _finish(self, errand: Errand, person: Person, reply: Reply, tx: Transaction) -> None:
        if await tx.errands.get(errand.id):  # else the chat was erased meanwhile
            await tx.errands.remove(errand)
            await reply(self._visits.of(tx, errand.chat, person, errand.tapped))
