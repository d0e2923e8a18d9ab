"""Button presses. Their data can be made up, so it only ever names a row; the rows decide."""

import re
from collections.abc import Awaitable, Callable

from bot.telegram.commands import admin, answers, grants, groups, memory, tasks
from bot.telegram.commands import models as choosing_models
from bot.telegram.commands.visit import Visit

Tap = Callable[[Visit, str], Awaitable[str]]  # returns what to tell the person
TAPS: dict[str, Tap] = {
    "cancel": answers.cancel,
    "revoke": grants.revoke,
    "model": choosing_models.choose,
    "unremember": memory.delete,
    "erase": memory.erase,
    "keep": memory.keep,
    "unschedule": tasks.cancel,
}
ADMINS_TAPS: dict[str, tuple[str, Tap]] = {
    "add_member": (r"[1-9][0-9]{0,17}", admin.add_member),
    "add_group": (r"-[1-9][0-9]{0,17}", groups.add),
    "accept": (r".+", admin.accept_tools),
}


async def on_tap(visit: Visit, data: str) -> str:
    action, _, subject = data.partition(":")
    if action in TAPS:
        return await TAPS[action](visit, subject)
    if action in ADMINS_TAPS and re.fullmatch(ADMINS_TAPS[action][0], subject):
        if not visit.by_admin:
            return visit.words("chat.admins_only")
        return await ADMINS_TAPS[action][1](visit, subject)
    return await answers.on_card_tap(visit, action, subject)
