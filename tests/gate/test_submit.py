"""A new call is recorded as denied, approved or pending."""

from decimal import Decimal

import pytest

from bot import limits
from bot.gate import Reject, results
from tests.gate.rig import ADMIN, GROUP, MEMBER, STRANGER
from tools import tool


@pytest.mark.parametrize(
    ("action", "state"), [("allow", "approved"), ("ask", "pending"), ("deny", "denied")]
)
async def test_the_policy_sets_the_state_and_nothing_runs_yet(rig, action, state):
    await rig.adopt(pay=f"{{action: {action}}}")
    call = await rig.get(await rig.submit("pay", {"amount": "7"}))
    assert (call.state, call.effects, rig.ledger) == (state, True, [])
    assert (call.given, call.arguments) == ('{"amount": "7"}', '{"to": "bob", "amount": 7}')
    assert call.verdict.policy == rig.policy.current.version


@pytest.mark.parametrize(("reason", "said"), [("", ""), (", reason: No cash", ": No cash")])
async def test_a_denial_gives_the_policys_reason(rig, reason, said):
    await rig.adopt(pay=f"{{action: deny{reason}}}")
    call = await rig.submit()
    assert call.result.startswith(f"Denied by the policy{said}. It did not run.")
    assert call.ending == ""


async def test_a_stranger_is_denied_even_what_is_allowed(rig):
    call = await rig.submit("balance", by=STRANGER)
    assert (call.state, call.ending) == ("denied", "stranger")
    assert call.result == results.DENIALS["stranger"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{", "pay: not valid JSON"),
        ('{"amount": NaN}', "pay: not valid JSON"),
        ("[]", "pay: they must be one JSON object. Call pay again"),
        ('{"amount": "many"}', "pay: amount"),
        ("{}".ljust(limits.ARGUMENT_CHARS + 1), "pay: they are over the limit"),
    ],
    ids=range(5),
)
async def test_bad_arguments_are_named(rig, text, fault):
    call = await rig.submit("pay", text)
    assert (call.state, call.ending, call.verdict.action) == ("denied", "invalid", "deny")
    assert call.result.startswith(f"Error: bad arguments for {fault}")
    assert ".." not in call.result
    assert len(call.arguments) <= limits.ARGUMENT_CHARS


@pytest.mark.parametrize("text", [" ", "{}".ljust(limits.ARGUMENT_CHARS)], ids=["blank", "longest"])
async def test_no_arguments_are_an_empty_object(rig, text):
    call = await rig.submit("balance", text)
    assert (call.state, call.arguments, call.effects) == ("approved", "{}", False)


async def test_only_a_permitted_tool_is_hinted_at(rig):
    assert "no tool named 'pays'. Did you mean" in (await rig.submit("pays")).result
    await rig.adopt(pay="{action: deny}")
    assert (await rig.submit("pays")).result == "Error: there is no tool named 'pays'. Nothing ran."


async def test_a_denied_tools_schema_stays_hidden(rig):
    await rig.adopt(pay="{action: deny}")
    call = await rig.submit("pay", {"amount": "many"})
    assert (call.verdict.action, call.verdict.why) == ("deny", "entry")
    assert call.result.startswith("Denied by the policy.")


async def test_a_tool_that_lacks_something_does_not_exist(rig):
    @tool(requires=lambda settings: settings.home and "set a key")
    def mail() -> str:
        """Send mail."""

    rig.tools.add([mail])
    assert (await rig.submit("mail")).result.startswith("Error: there is no tool named 'mail'.")


async def test_an_error_in_validating_denies(rig):
    @tool(requires=lambda settings: 1 / len(keys) and None)
    def mail() -> str:
        """Send mail."""

    keys = ["one"]
    rig.tools.add([mail])
    keys.clear()
    call = await rig.submit("mail")
    assert (call.state, call.verdict.action, call.ending) == ("denied", "deny", "error")


async def test_an_error_in_deciding_denies(rig):
    rig.source.roles = lambda tx, call: 1 / 0
    call = await rig.submit("balance")
    assert (call.state, call.verdict.action, call.ending) == ("denied", "deny", "error")


async def test_a_refusal_ends_even_an_allowed_call(rig):
    [call] = await rig.do(rig.gate.submit, [await rig.propose("balance")], "Too many steps.")
    assert (call.state, call.ending, call.result) == ("denied", "skipped", "Too many steps.")


async def test_a_proposal_can_be_submitted_again_after_a_failed_transaction(rig):
    proposal = (await rig.propose("balance")).in_reply(7, ["fetch"], 2)
    with pytest.raises(OSError):
        async with rig.store.transaction() as tx:
            await rig.gate.submit(tx, [proposal])
            raise OSError
    await rig.do(rig.gate.submit, [proposal])
    [call] = await rig.calls()
    assert (call.state, call.reply, call.exposure, call.times_exposed) == (
        "approved",
        7,
        "fetch",
        2,
    )


async def test_the_same_call_does_not_wait_twice(rig):
    first = await rig.submit("pay", {"amount": 5}, chat=GROUP)
    again = await rig.submit("pay", '{"amount":"5", "to":"bob"}', chat=GROUP)
    assert again.result == results.ALREADY_WAITING
    await rig.answer(await rig.work(first))
    assert (await rig.submit("pay", {"amount": 5}, chat=GROUP)).result == results.ALREADY_WAITING
    await rig.work(first)
    assert (await rig.submit("pay", {"amount": 5}, chat=GROUP)).state == "pending"


async def test_a_different_call_is_no_repeat(rig):
    @tool
    def refund(to: str = "bob", amount: int = 50) -> str:
        """Take money back."""

    rig.tools.add([refund])
    await rig.submit(chat=GROUP)
    assert (await rig.submit("refund", chat=GROUP)).state == "pending"
    assert (await rig.submit("pay", {"amount": 6}, chat=GROUP)).state == "pending"
    assert (await rig.submit(by=MEMBER, chat=GROUP)).state == "pending"
    assert [(await rig.submit("balance")).state for _ in range(2)] == ["approved"] * 2


async def test_a_rejected_call_is_not_put_again_in_its_turn(rig):
    await rig.answer(await rig.ask(), ADMIN, Reject())
    assert (await rig.submit()).result == results.JUST_REJECTED
    assert (await rig.submit("pay", {"amount": 6})).state == "pending"
    assert (await rig.submit(turn="next")).state == "pending"


async def test_only_so_many_cards_wait_in_a_chat(rig, monkeypatch):
    monkeypatch.setattr(limits, "WAITING_CARDS", 2)
    await rig.submit("balance")
    calls = [await rig.submit("pay", {"amount": amount}) for amount in range(3)]
    assert [call.result for call in calls] == ["", "", results.TOO_MANY_WAITING]
    assert (await rig.submit("balance")).state == "approved"


async def test_arguments_are_stored_readably_and_exactly(rig):
    @tool
    def quote(name: str, price: Decimal) -> str:
        """Quote a price."""

    rig.tools.add([quote])
    call = await rig.submit("quote", {"name": "Юля", "price": "0.10000000000000000001"})
    assert call.arguments == '{"name": "Юля", "price": "0.10000000000000000001"}'


@pytest.mark.parametrize(
    ("entry", "state", "votes"),
    [
        ("{action: ask}", "approved", [MEMBER]),
        ("{action: ask, approval: {approvers: [admin]}}", "pending", []),
        ("{action: allow}", "approved", []),
        ("{action: deny}", "denied", []),
    ],
)
async def test_a_signed_call_needs_no_card_if_its_signature_is_enough(rig, entry, state, votes):
    await rig.adopt(pay=entry)
    woken = []
    rig.store.on("work", woken.append)
    call = await rig.do(rig.gate.submit_signed, await rig.propose(by=MEMBER))
    assert (call.state, call.votes, woken) == (state, votes, [call.chat])
