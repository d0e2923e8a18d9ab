"""/model: picking this chat's model among those that the admin lists."""

from bot.agent.context.loading import model_of
from bot.settings import Settings
from bot.store import Button
from bot.store.tables.audit import digest
from bot.telegram.commands.visit import Visit


class ModelCommands:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # By a hash, since a name may not fit into a button's data.
        self._models = {digest(name)[:16]: name for name in (settings.model, *settings.models)}

    async def show(self, visit: Visit, wanted: str) -> None:
        if not visit.has_model:
            await visit.say("no_model.in_use")
            return
        for key, name in self._models.items():
            if wanted.lower() in (name.lower(), name.lower().partition(":")[2]):
                await self.choose(visit, key)
                return
        current = model_of(self._settings, await visit.tx.conversations.find(visit.chat))
        others = [
            [Button.to("model", k, name)] for k, name in self._models.items() if name != current
        ]
        await visit.send(
            visit.words("model.choose" if others else "model.only", model=current), others
        )

    async def choose(self, visit: Visit, key: str) -> str:
        if not visit.has_model or not (name := self._models.get(key)):
            return visit.words("tap.gone")
        await visit.tx.conversations.update(
            await visit.tx.conversations.find(visit.chat), model=name
        )
        await visit.dismiss()
        await visit.say("model.chosen", model=name)
        return ""
