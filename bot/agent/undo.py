"""/undo: a call to restore_file that a person makes. It passes the gate like any other."""

from functools import partial

from bot.agent.source import ChatSource
from bot.cards.notices import tell
from bot.cards.phrases import one_line
from bot.gate import Gate, Proposal
from bot.gate.arguments import canonical
from bot.store import Call, Chat, Person, Transaction
from bot.store.store import Writes
from bot.store.tables.cards import random_id
from tools.function import in_thread
from tools.trash import KEPT_DAYS

MOST_NAMED = 10


class Undo:
    def __init__(self, gate: Gate, source: ChatSource) -> None:
        self._gate, self._source = gate, source

    async def prepare(self, chat: Chat, person: Person, path: str) -> Writes:
        """Look in the trash for this file, or else the newest one, and return what to record."""
        context = self._source.plain_context(chat, person)
        workspace = self._source.workspace_for(chat, person.id, "restore_file", {})
        versions = await in_thread(workspace.versions)
        kept = list(dict.fromkeys(version.path for version in versions))
        if not kept:
            return lambda tx: tell(tx, chat, person.id, "undo.nothing", count=KEPT_DAYS)
        if path and path not in kept:
            names = one_line(", ".join(kept[:MOST_NAMED]), 1000)
            return lambda tx: tell(tx, chat, person.id, "undo.which", names=names)
        call = Call(
            chat=chat,
            turn=random_id(),
            tool="restore_file",
            arguments=canonical({"path": path or kept[0]}),
            requester=person.id,
            report="quiet",
        )
        return partial(self._submit, await self._gate.validate(call, context))

    async def _submit(self, proposal: Proposal, tx: Transaction) -> None:
        # The command is their approval. Nothing is lost by it: what it replaces is kept in turn.
        call = await self._gate.submit_signed(tx, proposal)
        if call.ended:
            await tell(tx, call.chat, call.requester, "undo.refused")
