"""The soak's other agents, which keep trying while the bot is down, as real ones do."""

import asyncio

import aiohttp

from tests.benchmarks.soak_payments import Payments
from tests.benchmarks.soak_world import Exchange

PEOPLE_WITH_AGENTS = range(1000, 1020)
AGENT_NAMES = [f"agent{person}" for person in PEOPLE_WITH_AGENTS]
AGENTS = "agents:\n" + "".join(
    f"  agent{person}: {{for: {person}, tools: [pay], wait: 1s, report_within: 5s}}\n"
    for person in PEOPLE_WITH_AGENTS
)


async def until_answered(request):
    while True:
        try:
            status, answer = await request()
            if status not in (429, 503):
                return status, answer
        except aiohttp.ClientError:
            pass
        await asyncio.sleep(0.05)


class AgentsPayment(Payments):
    """One payment that an agent asks for. People decide it as they do any other."""

    def __init__(self, world, chance, chat, amount):
        Exchange.__init__(self, world, chance, chat)
        self.amounts, self.undecided, self.approved = [amount], {amount}, set()
        self.is_plan, self.split_by = False, None
        self.caller, self.arguments = world.agents[f"agent{chat}"], {"to": "bob", "amount": amount}
        self.work = asyncio.create_task(self.pay())

    def is_over(self):
        return super().is_over() and self.work.done()

    def count(self, ledger):
        facts, faults = super().count(ledger)
        facts[self.kind] = 1
        faults["agents left unanswered"] = not self.work.done() or bool(self.work.exception())
        if faults["agents left unanswered"]:
            self.work.print_stack()
        self.work.cancel()
        return facts, faults


class PaymentByCaller(AgentsPayment):
    """The agent pays by itself on every 200 that a claim gets, and claims until it gets a 409."""

    kind = "calls that agents ran themselves"

    async def pay(self):
        amount, has_paid = self.amounts[0], False
        body = {"tool": "pay", "arguments": self.arguments, "key": f"payment-{amount}"}
        status = None
        while status != 409:
            _, call = await until_answered(lambda: self.caller.request("POST", "/v1/calls", body))
            status, _ = await until_answered(lambda call=call: self.caller.claim(call, wait=1))
            if status == 200:
                has_paid = True
                with (self.world.home / "ledger").open("a") as ledger:
                    ledger.write(f"bob {amount}\n")
        if has_paid:
            await until_answered(lambda: self.caller.report(call))


class PaymentOverMcp(AgentsPayment):
    """Signoff pays, and the agent calls again until it hears of an end."""

    kind = "calls that agents made over MCP"

    async def pay(self):
        from mcp import Client
        from mcp.client.oauth import BearerAuth

        auth = BearerAuth(self.caller.token, allow_insecure_http=True)
        said = "still waiting"
        while "still waiting" in said.lower():
            try:
                async with Client(f"{self.caller.url}/mcp", auth=auth) as client:
                    await client.list_tools()  # or the SDK asks after the call, and may lose it
                    said = (await client.call_tool("pay", self.arguments)).content[0].text
            except Exception:  # also on leaving, once it has heard
                await asyncio.sleep(0.2)
