"""What people's answers to a card do. Each returns what to tell the person."""

import time

from bot.agent.source import Core, words_of
from bot.cards.card import covered_by, outcome_of
from bot.gate import approvals
from bot.gate import judge as gate
from bot.store import Call, Card, Grant, Transaction
from tools.redaction import redact


async def standing(core: Core, tx: Transaction, call: Call, person: int) -> gate.Judgement | str:
    """The call's judgement if this person may decide it now, or else what to tell them."""
    if not core.policy.roles_of(person):
        return (await words_of(tx, person))("tap.not_yours")
    if call.state == "pending" and call.asked_at:
        judgement = await approvals.review(core, tx, call)
        if call.state == "pending" and (call.expires_at or 0) <= time.time():
            await approvals.expire(tx, call)
        if call.state == "pending" and person in judgement.approvers:
            return judgement
    if call.state == "pending":
        return (await words_of(tx, person))("tap.not_yours")
    return await outcome_of(tx, call, person)


async def approve(core: Core, tx: Transaction, call: Call, person: int) -> str:
    if isinstance(judgement := await standing(core, tx, call, person), str):
        return judgement
    await vote(tx, call, judgement, person)
    key = "tap.counted" if call.state == "pending" else "tap.approved"
    return (await words_of(tx, person))(key)


async def vote(tx: Transaction, call: Call, judgement: gate.Judgement, person: int) -> None:
    if person not in call.votes:
        await tx.calls.update(call, votes=[*call.votes, person])
        tx.calls.note(call, "vote", person, approves=True, policy=judgement.policy)
    if judgement.is_met_by(call.votes):
        await tx.calls.move(call, "approved", person, decided_by=person)
    else:
        await tx.cards.refresh(call.id)


async def approve_all(core: Core, tx: Transaction, card: Card, person: int) -> str:
    answers = [await approve(core, tx, call, person) for call in await covered_by(tx, card)]
    return " ".join(dict.fromkeys(answers)) or (await words_of(tx, person))("tap.gone")


async def grant(core: Core, tx: Transaction, call: Call, person: int) -> str:
    if isinstance(judgement := await standing(core, tx, call, person), str):
        return judgement
    words, seconds = await words_of(tx, person), judgement.decision.grant
    if not seconds or not judgement.is_met_by([person]):  # they give only what is theirs alone
        return words("tap.gone")
    await vote(tx, call, judgement, person)
    if (await tx.conversations.find(call.chat)).exposures != call.exposures:
        return words("tap.not_granted")
    given = Grant(
        **call.model_dump(include={"requester", "tool", "exposures"}),
        chat=call.chat,
        rule=judgement.decision.rule,
        given_by=person,
        expires_at=time.time() + seconds,
    )
    await tx.grants.add(given)
    tx.calls.note(call, "granted", person, grant=given.id, seconds=seconds, rule=given.rule)
    return words("tap.granted", duration=words.duration(seconds))


async def reject(core: Core, tx: Transaction, call: Call, person: int, reason: str = "") -> str:
    if isinstance(judgement := await standing(core, tx, call, person), str):
        return judgement
    who = "the person" if person == call.requester else "an approver"
    said = f'They said: "{redact(reason)}"' if reason else "Don't try it again, or another way."
    result = f"Rejected by {who}. It did not run. {said}"
    ending = "reason" if reason else ""
    await tx.calls.move(call, "rejected", person, decided_by=person, ending=ending, result=result)
    return (await words_of(tx, person))("tap.rejected")
