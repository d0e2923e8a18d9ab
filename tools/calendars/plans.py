"""A change to a calendar, worked out in full: a card shows it, and a run then writes it."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from tools.base import Preview
from tools.calendars.agenda import search
from tools.calendars.editing import Series, new_event
from tools.calendars.occurrences import Occurrence, bare, people_in, read
from tools.calendars.server import Calendar, Server
from tools.calendars.times import (
    When,
    instant,
    local,
    new_span,
    one_line,
    parse,
    span_text,
    written,
)
from tools.errors import QuotingError, ToolError

USUAL_LENGTH = timedelta(hours=1)
MAX_NAMED = 50
BOOKKEEPING = ("SEQUENCE", "DTSTAMP", "LAST-MODIFIED")  # a change to any occurrence alters these
ONLY_THIS = "Only this occurrence. The rest of the series stays."
WHOLE_SERIES = "The whole series, past occurrences too."


@dataclass(frozen=True)
class Plan:
    preview: Preview
    write: Callable[[], None]
    outcome: str  # for the model. It quotes nothing that the calendar holds


@dataclass(frozen=True)
class Target:
    """The event that a call names."""

    title: str
    start: str
    calendar: str
    series: bool
    notify: list[str]


def plan_adding(
    server: Server,
    zone: ZoneInfo,
    start: str,
    end: str,
    calendar: str,
    texts: dict[str, str],
    repeat: str,
) -> Plan:
    first, last = new_span(start, end, USUAL_LENGTH, zone)
    choices = list(filter(server.takes_events, calendars_named(server, calendar)))
    if len(choices) != 1:
        names = ", ".join(each.name for each in choices) or "one that takes events"
        raise QuotingError(f"Say which calendar: {names}.")
    [chosen], uid, span = choices, str(uuid.uuid4()), span_text(first, last)

    def write() -> None:
        server.create(chosen, uid, new_event(uid, first, last, texts, repeat))

    lines = [f"Calendar: {chosen.name}", f"When: {span}", *zone_line(first, zone)]
    return Plan(Preview(body="\n".join(lines), fingerprint=chosen.url), write, f"Added: {span}.")


def plan_moving(server: Server, zone: ZoneInfo, target: Target, to: str, end: str) -> Plan:
    found = find(server, zone, target)
    if isinstance(parse(to), datetime) != isinstance(found.start, datetime):
        raise ToolError("Give `to` a time, or only a day if the event lasts all day.")
    length = found.end - found.start
    if isinstance(found.start, datetime):
        length = instant(found.end, zone) - instant(found.start, zone)
    first, last = new_span(to, end, length, zone)
    series, span = Series(found, zone), span_text(first, last)
    if target.series and found.repeats:
        text, outcome = series.move_all(first, last, bool(end)), "Moved the series. This one is now"
    else:
        text, outcome = series.move_one(first, last), "Moved to"
    preview = preview_of(server, zone, target, found, [f"Becomes: {span}"])
    return Plan(preview, partial(server.replace, found.resource, text), f"{outcome} {span}.")


def plan_cancelling(server: Server, zone: ZoneInfo, target: Target) -> Plan:
    found = find(server, zone, target)
    text, outcome = "", "Cancelled the series." if found.repeats else "Cancelled."
    if found.repeats and not target.series:
        text, outcome = Series(found, zone).cancel_one(), "Cancelled this occurrence."
    preview = preview_of(server, zone, target, found, [])
    return Plan(preview, partial(server.replace, found.resource, text), outcome)


def calendars_named(server: Server, name: str) -> list[Calendar]:
    calendars = server.calendars()
    if named := [each for each in calendars if not name or is_same(each.name, name)]:
        return named
    raise QuotingError(f"No such calendar. There are: {', '.join(c.name for c in calendars)}.")


def is_same(name: str, given: str) -> bool:
    return name.casefold() == one_line(given).casefold()


def find(server: Server, zone: ZoneInfo, target: Target) -> Occurrence:
    """Find the one occurrence with this title and start."""
    start = local(parse(target.start), zone)
    moment, calendars = instant(start, zone), calendars_named(server, target.calendar)
    near, _ = search(server, calendars, moment, moment + timedelta(minutes=1), zone)
    found = [
        each
        for each in near
        if is_same(each.title, target.title) and written(each.start) == written(start)
    ]
    if not found:
        raise ToolError("No event has this title and start. Give both as list_events shows them.")
    if len(found) > 1:
        names = ", ".join(each.resource.calendar.name for each in found)
        raise QuotingError(
            f"Several events have this title and start, in: {names}. Say which calendar. "
            "Twins in one calendar need a calendar app."
        )
    return found[0]


def preview_of(
    server: Server, zone: ZoneInfo, target: Target, found: Occurrence, change: list[str]
) -> Preview:
    lines = [f"Calendar: {found.resource.calendar.name}"]
    lines += [f"When: {span_text(found.start, found.end)}", *change, *zone_line(found.start, zone)]
    if found.repeats:
        lines.append(WHOLE_SERIES if target.series else ONLY_THIS)
    if told := people_told(server, found, target.notify):
        lines.append(f"May be told: {', '.join(told)}")
    return Preview(body="\n".join(lines), fingerprint=state_of(found, target.series))


def zone_line(start: When, zone: ZoneInfo) -> list[str]:
    return [f"Time zone: {zone.key}"] if isinstance(start, datetime) else []


def people_told(server: Server, found: Occurrence, notify: list[str]) -> list[str]:
    """List whom the server may tell. The call must name just them, or the policy couldn't see it.

    The whole series is written each time, so that is everyone in any of its occurrences.
    """
    people = {person for event in read(found.resource).events for person in people_in(event)}
    told = sorted(people - set(map(bare, server.own_addresses()))) if people else []
    if len(told) > MAX_NAMED:
        raise ToolError(f"This would tell over {MAX_NAMED} people. It needs a calendar app.")
    if set(told) != set(map(bare, notify)):
        fix = f"with notify: {', '.join(told)}" if told else "without notify"
        raise QuotingError(f"Nothing was changed. `notify` must name who is told. Call again {fix}")
    return told


def state_of(found: Occurrence, series: bool) -> str:
    """Hash what the call changes, so that a change to one occurrence leaves the others' cards."""
    text = found.resource.text.encode()
    if found.repeats and not series:
        event = found.event.copy()
        for name in BOOKKEEPING:
            event.pop(name, None)
        text = event.to_ical()
    return hashlib.sha256(found.resource.url.encode() + text).hexdigest()
