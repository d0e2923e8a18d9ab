import time

from tests.gate.rig import ADMIN, MEMBER
from tests.store.test_erasing import erase_before
from tools import Context, tool


def limited(action="deny", more=""):
    total = f"{{of: amount, max: 100, per: 1d, action: {action}{more}}}"
    return f"{{action: allow, irreversible: false, totals: [{total}]}}"


async def pays(rig, amount, by=ADMIN, name="pay"):
    return (await rig.ask(name, {"amount": amount}, by=by)).state


async def test_a_total_counts_the_requesters_calls_that_began_in_its_period(rig):
    await rig.adopt(pay=limited())
    assert [await pays(rig, n) for n in (60, 41, 40, 1)] == ["done", "denied", "done", "denied"]
    assert await pays(rig, 100, MEMBER) == "done"
    await rig.change((await rig.calls())[0], started_at=time.time() - 86401)
    assert [await pays(rig, n) for n in (61, 60)] == ["denied", "done"]


async def test_everyone_shares_one_total(rig):
    await rig.adopt(pay=limited(more=", everyone: true"))
    assert [await pays(rig, 60), await pays(rig, 41, MEMBER)] == ["done", "denied"]


async def test_a_total_without_a_period_is_for_one_call(rig):
    await rig.adopt(pay=limited().replace(" per: 1d,", ""))
    assert [await pays(rig, n) for n in (100, 100, 101)] == ["done", "done", "denied"]


async def test_calls_that_each_fit_are_added_up_again_before_they_run(rig):
    await rig.adopt(pay=limited("ask"))
    first, second = [await rig.submit("pay", {"amount": n}) for n in (60, 61)]
    await rig.work(first)
    assert rig.ledger == [("bob", 60)] and (await rig.get(second)).verdict.why == "total"
    assert (await rig.approve(second)).state == "done"


async def test_a_new_total_counts_what_ran_before_it(rig):
    await rig.adopt(pay="{action: allow}")
    await pays(rig, 90)
    await rig.adopt(pay=limited())
    assert [await pays(rig, n) for n in (11, 10)] == ["denied", "done"]


async def test_erasing_a_call_does_not_free_its_amount(rig):
    await rig.adopt(pay=limited())
    await rig.change(await rig.ask("pay", {"amount": 90}), report="done")
    await erase_before(rig.store, time.time() + 1)
    assert (await rig.calls())[0].arguments == "{}"
    assert [await pays(rig, n) for n in (11, 10)] == ["denied", "done"]


async def test_a_negative_amount_makes_no_room(rig):
    await rig.adopt(pay=limited("ask"))
    await rig.approve(await rig.ask("pay", {"amount": -500}))
    assert await pays(rig, 1) == "pending"


async def test_a_patterns_total_covers_every_tool_that_it_matches(rig):
    @tool
    def pay_abroad(context: Context, amount: int) -> str:
        """Send money far."""
        return "sent"

    rig.tools.add([pay_abroad])
    await rig.adopt(**{"pay*": limited()})
    assert [await pays(rig, 60), await pays(rig, 41, name="pay_abroad")] == ["done", "denied"]
