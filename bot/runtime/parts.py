"""Building the gate and the agent. Each part is given what it uses, here and once."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from bot.admin.policy_file import PolicyReloader
from bot.admin.tool_changes import ToolChanges
from bot.agent.budgets import Budgets
from bot.agent.context.catalogue import Catalogue
from bot.agent.context.loading import WindowLoader
from bot.agent.context.skills import Skills
from bot.agent.loop import Agent
from bot.agent.model import ModelAsker
from bot.agent.progress import Progress
from bot.agent.schedules import Schedules
from bot.agent.source import ChatSource
from bot.agent.step import StepTaker
from bot.agent.turns import Turns
from bot.agent.uploads import Download, Uploads
from bot.agent.watches import Watches
from bot.cards.card import CardWriter
from bot.cards.notices import Notices
from bot.cards.receipts import Receipts
from bot.gate import Gate, Places
from bot.gate.crashes import Crashes, RunningWork
from bot.gate.workspaces import Workspaces, folders_left_behind
from bot.gateway.gateway import AgentSource, Gateway
from bot.policy import PolicyInForce
from bot.providers import Models
from bot.runtime import clock
from bot.runtime.lanes import Lanes, Work, supervised
from bot.runtime.restoring import finish_restore
from bot.runtime.watching import Watcher
from bot.settings import Settings
from bot.stalls import Stalls
from bot.store import Chat, Store
from bot.store.spool import Spool
from bot.text import shorten
from tools.core.containment import contain_tools
from tools.registry import Registry

STUCK_TURN = "a chat's turn is stuck"


async def no_download(_: str) -> None:
    return None


@dataclass(frozen=True)
class Screen:
    """What the agent needs of the place where people chat."""

    places: Places
    progress: Progress
    download: Download = no_download
    spool: str = "outbox"  # the folder, in data/, for files on their way there


class Assistant:
    """The parts below any screen. Only `bot.runtime` and `bot.cli` hold it."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        tools: Registry,
        policy: PolicyInForce,
        models: Models,
        screen: Screen,
    ) -> None:
        self.settings, self.store, self.tools = settings, store, tools
        self.policy, self.models = policy, models
        self.spool = Spool(settings.data / screen.spool)
        self.stalls = Stalls()
        places, progress = screen.places, screen.progress
        self.notices = Notices(policy, places, settings.zone)
        self.cards = CardWriter(self.tools, policy, places, settings.zone)
        announce = self.notices.announce
        self.running_work = RunningWork(settings.data / "running")
        self.guard = guard = Crashes(self.running_work, store, announce).guard

        self.skills = Skills(settings, tools, policy)
        catalogue = Catalogue(tools, policy, settings, self.skills)
        left_behind = folders_left_behind(settings, policy.current)
        workspaces = Workspaces(settings, tools, policy, places, left_behind)
        workspaces.note_own_folders()
        self.source = source = ChatSource(
            settings, store, self.spool, policy, catalogue, workspaces, progress
        )
        agents = AgentSource(settings, policy, workspaces)
        self.gate = gate = Gate(
            store,
            tools,
            policy,
            lambda call: agents if call.agent else source,
            places,
            announce,
            settings.tool_timeout,
            settings.zone,
            guard,
        )
        self.gateway = Gateway(store, tools, policy, gate, agents)
        self.policy_file = PolicyReloader(
            settings, store, tools, policy, gate.approvals, announce, workspaces.note_own_folders
        )
        self.tool_changes = ToolChanges(settings, store, tools, policy, announce)

        self.budgets = Budgets(policy, settings.zone)
        watches = Watches(store, tools, gate, source, guard, settings.has_model)
        self._watcher = Watcher(store, tools, watches)
        self.schedules = Schedules(source, settings.has_model, self._watcher.begin_look)
        self.turns = Turns(gate, places)
        windows = WindowLoader(settings, tools, policy, catalogue, source)
        asker = ModelAsker(store, tools, models, progress, settings.fallback_model)
        step_taker = StepTaker(store, policy, gate, source, self.budgets, windows, asker, progress)
        uploads = Uploads(settings, store, source, progress, screen.download, guard)
        receipts = Receipts(settings.zone)
        self._agent = Agent(store, gate, self.turns, step_taker, uploads, progress, receipts)

    async def take_charge(self) -> None:
        """Put the rows in order, in the one process that reads the policy file."""
        has_older_calls = await self.gate.recovery.complete_older_calls()
        policy, news = await self.policy_file.prepare(self.policy.current)
        async with self.store.transaction() as tx:
            if await self.gate.recovery.distrust_backup(tx):
                await finish_restore(tx, self.turns, self.notices)
            await self.policy_file.adopt(tx, policy, news=news)
            for task in await tx.tasks.watches():  # for what came while the bot was down
                await tx.tasks.look_by(task, time.time())
            if has_older_calls:
                await self.gate.approvals.review_all(tx)

    async def keep_time(self) -> None:
        async with contextlib.aclosing(self._watcher):
            await clock.keep_time(self.store, self.gate, self.schedules)

    @contextlib.asynccontextmanager
    async def at_work(
        self, guard: Callable[[Work], Work] = lambda work: work
    ) -> AsyncIterator[Lanes]:
        """Work on the chats that are woken. On the way out, running tools get time to finish."""
        lanes = Lanes(supervised(guard(self._advance), self.store, self.stalls, STUCK_TURN))
        async with self.tool_changes.connected():
            try:
                yield lanes
            finally:
                self._agent.wind_down()
                self.gateway.wind_down()
                await lanes.close(self.settings.shutdown_grace)

    @contextlib.asynccontextmanager
    async def working_alone(self) -> AsyncIterator[Lanes]:
        """Work on every chat, as the only process that does."""
        async with self.at_work() as lanes:
            self.store.before_commit("work", lanes.start)
            self.store.on("work", lanes.wake)
            await clock.pick_up(self.store)
            yield lanes

    async def _advance(self, chat: Chat) -> None:
        if self.settings.database_url:  # the chat may come from a worker that has just died
            self.running_work.count_deaths()
        with self.stalls.watching(STUCK_TURN):
            await self.tools.check_requirements()
            if not chat.agent:
                await self.skills.refresh()
            await (self.gateway if chat.agent else self._agent).advance(chat)
        await self._report_left_out()

    async def _report_left_out(self) -> None:
        """Tell the admins of the tools that a model's server has newly refused."""
        for model, refusals in self.models.take_left_out().items():
            detail = shorten(next(iter(refusals.values())), 300).rstrip(".")
            tools = shorten(", ".join(refusals), 1000)
            async with self.store.transaction() as tx:
                await self.notices.tell_admins(
                    tx, "model.left_out", model=model, tools=tools, detail=detail
                )


@contextlib.asynccontextmanager
async def open_assistant(
    settings: Settings, store: Store, tools: Registry, policy: PolicyInForce, screen: Screen
) -> AsyncIterator[Assistant]:
    contain_tools()
    async with contextlib.aclosing(Models(settings)) as models:
        assistant = Assistant(settings, store, tools, policy, models, screen)
        async with store.transaction() as tx:
            take_over = await assistant.tool_changes.follow_stored(tx)
        if take_over:
            await take_over()
        assistant.running_work.open()
        with contextlib.closing(assistant.running_work):
            yield assistant
