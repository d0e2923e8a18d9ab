"""/tasks and /timezone."""

import time

from bot.agent import schedules
from bot.cards.card import one_line
from bot.telegram.commands.visit import Visit
from tools.builtin.clock import find_zone


async def show(visit: Visit, _: str) -> None:
    """A group sees only its own."""
    rows, zone = [], visit.core.zone_of(visit.person)
    for task in await visit.tx.tasks.of(visit.person.id):
        if task.chat == visit.chat or not visit.chat.is_group:
            when = visit.words.moment(task.due_at, zone)
            key = "tasks.repeating" if task.cron else "tasks.once"
            line = visit.words(key, when=when, cron=task.cron, text=one_line(task.text, 200))
            rows.append((line, task.id))
    await visit.send_list(rows, "tasks", "unschedule")


async def cancel(visit: Visit, task_id: str) -> str:
    task = await visit.tx.tasks.get(task_id)
    if not task or task.owner != visit.person.id:
        return visit.words("tap.not_yours" if task else "tap.gone")
    await visit.tx.tasks.remove(task)
    await visit.dismiss()
    await show(visit, "")
    return visit.words("tasks.cancelled")


async def set_timezone(visit: Visit, name: str) -> None:
    now, zone = time.time(), find_zone(name) if name else visit.core.zone_of(visit.person)
    if not zone:
        return await visit.say("tasks.no_such_zone")
    if name:
        await visit.tx.people.update(visit.person, timezone=zone.key)
        for task in await visit.tx.tasks.of(visit.person.id):
            if task.cron and task.due_at > now:
                await schedules.move_on(visit.tx, task, zone, now)
    key = "tasks.zone_set" if name else "tasks.zone"
    return await visit.say(key, zone=zone.key, now=visit.words.moment(now, zone))
