"""Everything that must survive a crash, and all the SQL."""

from bot.store.calls import Call, Verdict
from bot.store.cards import Card
from bot.store.conversations import Conversation
from bot.store.grants import Grant
from bot.store.history import Entry
from bot.store.inbox import Attachment, Incoming
from bot.store.memories import Memory
from bot.store.outbox import Button, Outgoing
from bot.store.people import Person
from bot.store.sql import Chat, StoreError
from bot.store.store import Store, Transaction
from bot.store.tasks import Task
from bot.store.usage import Spending

__all__ = [
    "Attachment",
    "Button",
    "Call",
    "Card",
    "Chat",
    "Conversation",
    "Entry",
    "Grant",
    "Incoming",
    "Memory",
    "Outgoing",
    "Person",
    "Spending",
    "Store",
    "StoreError",
    "Task",
    "Transaction",
    "Verdict",
]
