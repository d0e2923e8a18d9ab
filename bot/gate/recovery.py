"""Starting from a backup. Whatever it shows as still to do may have been done since."""

import time

from bot.agent.source import Core, tell_admins
from bot.store import Transaction
from bot.store.copies import BACKUP


async def ask_again(core: Core, tx: Transaction) -> None:
    if not (made_at := await tx.state.get(BACKUP)):
        return
    calls = await tx.calls.unreported_anywhere()
    for call in filter(lambda call: call.stoppable, calls):
        for card in await tx.cards.of(call.id):  # so that no earlier tap counts
            await tx.cards.remove(card)
        if call.state == "approved":
            await tx.calls.move(call, "pending")
        await tx.calls.update(call, votes=[], decided_by=None, expires_at=None, remind_at=None)
    # A turn that was under way or due will be taken again, so its calls with effects must ask.
    chats = {call.chat for call in calls} | await tx.conversations.in_a_turn()
    chats |= {task.chat for task in await tx.tasks.due(time.time()) if task.acts}
    for chat in chats | await tx.inbox.chats():
        await tx.state.set(f"restored:{chat}", True)
    await tx.grants.end_all()
    await tx.state.clear(BACKUP)
    tx.audit.add("restored", None, {"backup_made_at": made_at})
    await tell_admins(core, tx, "policy.restored")
