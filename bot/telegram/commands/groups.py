"""Coming into a group. Until the policy lists it, nothing is said there."""

from telegram import Chat as Room

from bot.cards.card import one_line
from bot.store import Button, Chat
from bot.telegram.commands.admin import add_to_policy
from bot.telegram.commands.visit import Visit


async def introduce(visit: Visit, group: Room, hears_mentions: bool) -> None:
    """`visit` is an admin's, in their private chat."""
    is_served = await visit.core.serves(visit.tx, Chat(group.id))
    key = "groups.listed" if is_served else "groups.unlisted"
    lines = [visit.words(key, title=one_line(group.title or "", 80), id=group.id)]
    lines += [] if hears_mentions else [visit.words("groups.privacy")]
    offer = [Button(visit.words("groups.button"), f"add_group:{group.id}")]
    await visit.send("\n\n".join(lines), [] if is_served else [offer])


async def add(visit: Visit, group: str) -> str:
    if await visit.core.serves(visit.tx, Chat(int(group))):
        await visit.dismiss()
        return visit.words("policy.already")
    await add_to_policy(visit, ("groups",), int(group), "groups.added")
    return ""
