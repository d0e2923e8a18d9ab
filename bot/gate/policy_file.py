"""Putting a policy into force: at the start, when the file is saved, and from a button."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from bot.agent.source import Core, tell_admins
from bot.gate import approvals
from bot.policy import Policy, check_policy, parse_policy
from bot.policy.edit import with_id_added
from bot.policy.load import FILE_NAME, read_policy_text
from bot.store import Transaction
from bot.text import shorten
from tools.errors import SetupError, ToolError
from tools.previews import diff
from tools.workspace import replace_file

log = logging.getLogger(__name__)
LOOK_SECONDS = 0.2
STILL_SECONDS = 0.5
SHOWN_CHARS = 3000


async def adopt(core: Core, tx: Transaction, policy: Policy, by: int | None = None) -> None:
    """Waiting cards obey the new policy, but none runs because of it."""
    core.policy = policy
    if (before := await tx.state.get("policy")) == policy.text:
        return
    await tx.state.set("policy", policy.text)
    tx.audit.add("policy_changed", by, {"version": policy.version, "text": policy.text})
    await tx.grants.end_all()
    await review_waiting(core, tx)
    if before and not by:
        changes = "\n\n".join([changes_between(before, policy.text), *describe_warnings(policy)])
        await tell_admins(core, tx, "policy.changed", changes=shorten(changes, SHOWN_CHARS))


async def review_waiting(core: Core, tx: Transaction) -> None:
    for call in await tx.calls.waiting():
        await approvals.review(core, tx, call)


def changes_between(before: str, after: str) -> str:
    try:
        return diff(before, after)
    except ToolError:  # too long to compare
        return "…"


def describe_warnings(policy: Policy) -> list[str]:
    return [warning.describe(FILE_NAME) for warning in policy.warnings]


async def extend(core: Core, tx: Transaction, place: tuple[str, ...], added: int, by: int) -> str:
    """Add an id to the file and apply it at once. Returns what went wrong, if anything did."""
    path = core.settings.policy_file
    try:
        text = with_id_added(parse_policy(read_policy_text(path)).text, place, added)
        policy = check_policy(text, core.settings, core.tools)
        replace_file(path.resolve(), text.encode())
    except (SetupError, OSError) as error:
        return str(error)
    await adopt(core, tx, policy, by)
    return ""


async def set_paused(core: Core, tx: Transaction, paused: bool, by: int) -> None:
    await tx.state.set("paused", paused)
    tx.audit.add("paused" if paused else "resumed", by)
    await review_waiting(core, tx)


async def watch(core: Core, adapt: Callable[[Policy], Policy] = lambda policy: policy) -> None:
    """Compares the text itself: events and times are unreliable over renames and mounts."""
    handled = seen = (core.policy.text, "")
    still_since = 0.0
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        try:
            found = (read_policy_text(core.settings.policy_file), "")
        except SetupError as error:
            found = ("", str(error))
        if found != seen:
            seen, still_since = found, time.monotonic()
        elif found != handled and time.monotonic() - still_since >= STILL_SECONDS:
            handled = found
            await reload(core, adapt, *found)


async def reload(core: Core, adapt: Callable[[Policy], Policy], text: str, problem: str) -> None:
    in_force = core.policy
    if not problem:
        try:
            policy = await asyncio.to_thread(check_policy, text, core.settings, core.tools)
        except Exception as error:  # a tool's own validator can raise anything
            problem = str(error)
        else:
            if core.policy is in_force:  # else a button has written a newer file meanwhile
                await core.store.insist(partial(adopt, core, policy=adapt(policy)))
                log.info("Policy %s is in force.", policy.version)
    if problem:
        log.error("The policy in force is unchanged:\n%s", problem)
        errors = shorten(problem, SHOWN_CHARS)
        await core.store.insist(lambda tx: tell_admins(core, tx, "policy.broken", errors=errors))
