"""Putting a policy into force."""

from bot.agent import approvals
from bot.agent.core import Core
from bot.policy import Policy, parse_policy
from bot.policy.edit import with_id_added
from bot.policy.load import read_policy_text
from bot.store import Transaction
from tools.errors import SetupError
from tools.workspace import replace_file


async def adopt(core: Core, tx: Transaction, policy: Policy, by: int | None = None) -> None:
    """Waiting cards obey the new policy, but none runs because of it."""
    core.policy = policy
    if await tx.state.get("policy") == policy.text:
        return
    await tx.state.set("policy", policy.text)
    tx.audit.add("policy_changed", by, {"version": policy.version, "text": policy.text})
    for call in await tx.calls.waiting():
        await approvals.review(core, tx, call)


async def extend(core: Core, tx: Transaction, place: tuple[str, ...], added: int, by: int) -> str:
    """Add an id to the file and apply it at once. Returns what went wrong, if anything did."""
    path = core.settings.policy_file
    try:
        text = with_id_added(parse_policy(read_policy_text(path)).text, place, added)
        policy = parse_policy(text)
        replace_file(path.resolve(), text.encode())
    except (SetupError, OSError) as error:
        return str(error)
    await adopt(core, tx, policy, by)
    return ""
