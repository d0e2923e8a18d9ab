"""When reminders and scheduled tasks are due, and what happens then."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from bot.agent.source import Core, notify
from bot.locales import words_for
from bot.store import Incoming, Person, Task, Transaction
from bot.text import typed_links

LATE_SECONDS = 120


def occurrences(cron: str, zone: ZoneInfo, after: float) -> Iterator[float]:
    """In the hour that a clock change repeats, cronsim can name a time that has passed."""
    times = (moment.timestamp() for moment in CronSim(cron, datetime.fromtimestamp(after, zone)))
    return (time for time in times if time > after)


async def move_on(tx: Transaction, task: Task, zone: ZoneInfo, now: float) -> None:
    """Counted from now, so however many times were missed, the task runs once."""
    if due_at := task.cron and next(occurrences(task.cron, zone, now), None):
        await tx.tasks.update(task, due_at=due_at)
        tx.signal("deadline", task.chat)
    else:
        await tx.tasks.remove(task)


async def fire(core: Core, tx: Transaction, task: Task, now: float) -> None:
    """A task becomes a message from its owner, so it has the rights that they have then."""
    owner = await tx.people.find(task.owner)
    if core.policy.roles_of(owner.id) and await core.serves(tx, task.chat):
        await (enqueue(tx, task) if task.acts else remind(core, tx, task, owner, now))
    await move_on(tx, task, core.zone_of(owner), now)


async def enqueue(tx: Transaction, task: Task) -> None:
    text = f"[A task that I scheduled is due. Do it now, and don't schedule it again.]\n{task.text}"
    if not any((i.sender, i.text) == (task.owner, text) for i in await tx.inbox.queued(task.chat)):
        item = Incoming(chat=task.chat, sender=task.owner, text=text)
        if task.untrusted:
            item.untrusted = "schedule"
        else:
            item.links = typed_links(task.text)
        await tx.inbox.add(item)


async def remind(core: Core, tx: Transaction, task: Task, owner: Person, now: float) -> None:
    words = words_for(owner.language)
    key = "tasks.reminder_for" if task.chat.is_group else "tasks.reminder"
    lines = [words(key, text=task.text, name=owner.name)]
    if now - task.due_at > LATE_SECONDS:
        lines.append(words("tasks.late", when=words.moment(task.due_at, core.zone_of(owner))))
    await notify(tx, task.chat, "\n".join(lines))
