"""/model: picking this chat's model among those that the admin lists."""

from bot.store import Button
from bot.store.tables.audit import digest
from bot.telegram.commands.visit import Visit


def on_offer(visit: Visit) -> dict[str, str]:
    """By a hash, since a name may not fit into a button's data."""
    settings = visit.core.settings
    return {digest(name)[:16]: name for name in (settings.model, *settings.models)}


async def show(visit: Visit, wanted: str) -> None:
    models = on_offer(visit)
    for key, name in models.items():
        if wanted.lower() in (name.lower(), name.lower().partition(":")[2]):
            await choose(visit, key)
            return
    current = visit.core.model_of(await visit.tx.conversations.find(visit.chat))
    others = [[Button(name, f"model:{key}")] for key, name in models.items() if name != current]
    await visit.send(visit.words("model.choose" if others else "model.only", model=current), others)


async def choose(visit: Visit, key: str) -> str:
    if not (name := on_offer(visit).get(key)):
        return visit.words("tap.gone")
    await visit.tx.conversations.update(await visit.tx.conversations.find(visit.chat), model=name)
    await visit.dismiss()
    await visit.say("model.chosen", model=name)
    return ""
