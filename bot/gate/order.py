"""The order of one reply's calls: each waits for those before it, and stops if one goes wrong."""

from bot.gate import results
from bot.store import Call, Transaction


def is_held_up(call: Call, calls: list[Call]) -> bool:
    """Say whether the call must wait for an earlier one. Only calls that just read may overlap."""
    return any(
        comes_before(other, call) and not other.ended and (other.effects or call.effects)
        for other in calls
    )


def comes_before(one: Call, other: Call) -> bool:
    is_same_reply = bool(one.reply) and one.reply == other.reply
    return is_same_reply and (one.position, one.seq) < (other.position, other.seq)


def due_to_run(calls: list[Call]) -> list[Call]:
    """Pick what runs next: read-only calls together, or else one call with effects."""
    due: list[Call] = []
    for call in calls:
        if call.state == "approved" and not is_held_up(call, calls):
            if call.effects:
                return due or [call]
            due.append(call)
    return due


async def stop_later_calls(tx: Transaction, stumbled: Call) -> None:
    """Cancel the later effects that counted on a call which did not do its work.

    After a failure, a call that still waits is left to its approvers. After an unknown outcome
    the tool may yet be at work, so nothing later may start.
    """
    if not stumbled.effects:
        return
    states = ("approved", "pending") if stumbled.state == "unknown" else ("approved",)
    for call in await tx.calls.unreported(stumbled.chat):
        if comes_before(stumbled, call) and call.effects and call.state in states:
            result = results.after_stumble(stumbled.tool, stumbled.state)
            await tx.calls.move(call, "cancelled", ending="earlier", result=result)
