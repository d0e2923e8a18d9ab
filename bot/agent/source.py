"""The assistant's chats as a source of calls: whose rights they have, and what their tools get."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from zoneinfo import ZoneInfo

from bot.agent.context.catalogue import Catalogue
from bot.agent.context.exposure import is_in_context
from bot.agent.context.result_pictures import ResultPictures
from bot.agent.context.skills import Skills
from bot.agent.progress import Progress
from bot.agent.task_runs import run_of
from bot.cards.phrases import words_of
from bot.gate.workspaces import Workspaces
from bot.policy import Policy, PolicyInForce
from bot.settings import Settings
from bot.store import Call, Chat, Incoming, Outgoing, Person, Store, Transaction
from bot.store.spool import Spool
from bot.store.store import Writes
from tools import Context, Result, Tool
from tools.registry import Registry
from tools.web.pages import site_of


async def learn_typed_links(tx: Transaction, item: Incoming) -> None:
    await tx.links.add(item.chat, item.sender, item.links)
    await tx.links.add_sites(item.chat, item.sender, set(filter(None, map(site_of, item.links))))


async def learn_listed_links(tx: Transaction, call: Call, result: Result) -> None:
    """Learn a result's links, but a page's own only on a site that the requester typed."""
    await tx.links.add(call.chat, call.requester, result.links)
    sites = {link: site_of(link) for link in result.site_links}
    for site in set(sites.values()):
        if site and await tx.links.holds_site(call.chat, call.requester, site):
            await tx.links.add(call.chat, call.requester, (k for k in sites if sites[k] == site))


@dataclass(frozen=True, kw_only=True)
class ChatContext(Context):
    """What the tools in bot/agent/tools get."""

    store: Store
    tools: Registry
    policy: Policy
    call: Call
    in_group: bool
    by_admin: bool
    default_zone: ZoneInfo  # of people who have set none
    permitted_tools: Callable[[], list[Tool]]
    skills: Skills


class ChatSource:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        spool: Spool,
        policy: PolicyInForce,
        catalogue: Catalogue,
        workspaces: Workspaces,
        progress: Progress,
    ) -> None:
        self._settings, self._store, self._policy = settings, store, policy
        self._spool, self.workspaces = spool, workspaces
        self._catalogue, self.places, self._progress = catalogue, workspaces.places, progress
        self.pictures = ResultPictures()

    async def serves(self, tx: Transaction, chat: Chat) -> bool:
        """Say whether the bot works here. A group that has moved may be listed by either id."""
        groups = self._policy.current.file.groups
        if not self.places.is_group(chat) or chat.id in groups:
            return True
        return await tx.facts.new_id_of(chat.id).get() in groups

    async def roles_in(self, tx: Transaction, chat: Chat, person: int) -> frozenset[str]:
        is_served = await self.serves(tx, chat)
        return self._policy.current.roles_of(person) if is_served else frozenset()

    def zone_of(self, person: Person) -> ZoneInfo:
        return person.zone_or(self._settings.zone)

    def plain_context(self, chat: Chat, person: Person) -> Context:
        """Return as much of a tool's context as validating a new call needs."""
        workspace = self.workspaces.with_shared_folders(chat, person)
        return Context(workspace, self.zone_of(person), self._settings)

    async def roles(self, tx: Transaction, call: Call) -> frozenset[str]:
        return await self.roles_in(tx, call.chat, call.requester)

    async def context(self, tx: Transaction, call: Call) -> ChatContext:
        person = await tx.people.find(call.requester)
        return ChatContext(
            self.workspaces.for_call(call, person, run_of(call.turn)),
            self.zone_of(person),
            self._settings,
            requester=call.requester,
            call_id=call.id,
            source=call.source_of_arguments,
            store=self._store,
            tools=self.workspaces.tools,
            policy=self._policy.current,
            call=call,
            in_group=self.places.is_group(call.chat),
            by_admin=self._policy.current.is_admin(call.requester),
            default_zone=self._settings.zone,
            permitted_tools=partial(self._catalogue.permitted_to, call.requester),
            skills=self._catalogue.skills,
            readable_folders=partial(self._catalogue.skills.folders_for, call.requester),
        )

    async def times_exposed(self, tx: Transaction, call: Call) -> int:
        return (await tx.conversations.find(call.chat)).times_exposed

    async def in_context(self, tx: Transaction, call: Call, earlier: list[Call]) -> list[Call]:
        if run := run_of(call.turn):  # each run gets the report of the one before
            held = [each for each in earlier if each.turn.startswith(run.rpartition(":")[0])]
        else:
            conversation = await tx.conversations.find(call.chat)
            held = [each for each in earlier if is_in_context(conversation, each)]
        return earlier if any(each.tool == "search_history" for each in held) else held

    async def started(self, tx: Transaction, call: Call) -> None:
        conversation = await tx.conversations.find(call.chat)
        if call.receipt:
            await tx.conversations.update(conversation, owes_receipt=True)
        asking_turn = conversation.research.outer_turn if conversation.research else call.turn
        if not run_of(asking_turn):
            step = conversation.steps if call.turn == conversation.turn else 0
            self._progress.using(call, step, await words_of(tx, call.requester))

    async def keep_attachments(self, call: Call, result: Result) -> Writes:
        await self.pictures.keep(call.id, result.pictures)
        spooled = {name: await self._spool.put(content) for name, content in result.files.items()}

        async def send(tx: Transaction) -> None:
            for name, kept in spooled.items():
                await tx.outbox.add(Outgoing(chat=call.chat, kind="file", text=name, spooled=kept))

        return send

    async def ended(self, tx: Transaction, call: Call, result: Result) -> None:
        await learn_listed_links(tx, call, result)
