"""/tasks."""

from bot.agent import schedules
from bot.cards.phrases import one_line
from bot.cards.times import describe_cron
from bot.telegram.commands.visit import Visit
from bot.telegram.places import PLACES


async def show(visit: Visit, _: str) -> None:
    rows = []
    for task in await visit.tx.tasks.of(visit.person.id):
        if PLACES.shows(visit.chat, task.chat):
            when = visit.words.day_and_time(task.due_at, visit.zone)
            key = "tasks.repeating" if task.cron else "tasks.once"
            cron = task.cron and describe_cron(task.cron, visit.words, visit.zone)
            text = one_line(task.text, 200)
            text = visit.words("tasks.acts", text=text) if task.acts else text
            line = visit.words(key, when=when, cron=cron, text=text)
            rows.append((line, task.id))
    await visit.send_list(rows, "tasks", "unschedule")


async def cancel(visit: Visit, task_id: str) -> str:
    if not (task := await visit.tx.tasks.get(task_id)):
        return visit.words("tap.gone")
    if not await schedules.cancel(visit.tx, task, visit.person.id):
        return visit.words("tap.not_yours")
    await visit.dismiss()
    await show(visit, "")
    return visit.words("tasks.cancelled")
