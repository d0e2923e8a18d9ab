"""Counting tokens, and the daily limits on them."""

from datetime import date, datetime, time, timedelta

from bot.agent.source import Core
from bot.providers import Reply
from bot.store import Conversation, Spending, Transaction


def today(core: Core) -> date:
    """In the bot's time zone: were it the person's, /timezone would start a new day."""
    return datetime.now(core.settings.zone).date()


def resets_at(core: Core) -> float:
    return datetime.combine(today(core) + timedelta(1), time(), core.settings.zone).timestamp()


async def is_spent(core: Core, tx: Transaction, person: int) -> bool:
    limit = core.policy.daily_tokens(person)
    return limit is not None and await tx.usage.tokens_of(person, today(core)) >= limit


async def charge(core: Core, tx: Transaction, conversation: Conversation, reply: Reply) -> None:
    await tx.usage.add(
        Spending(
            day=str(today(core)),
            person=conversation.requester,
            chat=conversation.chat,
            model=reply.model,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
        )
    )
