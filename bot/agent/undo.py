"""/undo: a call to restore_file that a person makes. It passes the gate like any other."""

from bot.agent.source import Core, tell
from bot.cards.card import one_line
from bot.gate import answers
from bot.gate import judge as gate
from bot.gate import runner as dispatcher
from bot.store import Call, Chat, Transaction
from bot.store.tables.cards import random_id
from tools.trash import KEPT_DAYS

MOST_NAMED = 10


async def undo(core: Core, tx: Transaction, chat: Chat, person: int, path: str) -> None:
    """The file that was last overwritten or deleted, unless `path` names another."""
    kept = list(dict.fromkeys(version.path for version in core.workspace(chat).trash.versions()))
    if not kept:
        return await tell(tx, chat, person, "undo.nothing", count=KEPT_DAYS)
    if path and path not in kept:
        names = one_line(", ".join(kept[:MOST_NAMED]), 1000)
        return await tell(tx, chat, person, "undo.which", names=names)
    call = Call(
        chat=chat,
        turn=random_id(),
        tool="restore_file",
        arguments=gate.canonical({"path": path or kept[0]}),
        requester=person,
        report="quiet",
    )
    judgement = await dispatcher.admit(core, tx, call)
    if call.ended:
        await tell(tx, chat, person, "undo.refused")
    elif call.state == "pending" and judgement.is_met_by([person]):
        # The command is their approval. Nothing is lost by it: what it replaces is kept in turn.
        await answers.vote(tx, call, judgement, person)
    return tx.signal("work", chat)
