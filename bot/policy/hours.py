"""The periods that `during` and `outside` name: days, hours or both, on the wall clock."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MINUTES_A_DAY = 24 * 60
HOURS = re.compile(r"(?:^| )(\d{1,2}):(\d\d)-(\d{1,2}):(\d\d)$")
DATES = re.compile(r"(\d{4}-\d\d-\d\d)(?:\.\.(\d{4}-\d\d-\d\d))?")
EXAMPLES = 'write a period such as "mon-fri 09:00-18:00", "sat,sun" or "2027-01-01..2027-01-08"'


@dataclass(frozen=True)
class Period:
    weekdays: frozenset[int] = frozenset(range(7))
    first: date = date.min
    last: date = date.max
    start: int = 0  # in minutes since midnight
    end: int = MINUTES_A_DAY

    def holds(self, now: datetime) -> bool:
        """Say whether this moment is in the period. A night belongs to the day that it began on."""
        minute, day = now.hour * 60 + now.minute, now.date()
        if self.start < self.end:
            return self.start <= minute < self.end and self._has(day)
        if minute < self.end:
            return day > date.min and self._has(day - timedelta(days=1))
        return minute >= self.start and self._has(day)

    def _has(self, day: date) -> bool:
        return day.weekday() in self.weekdays and self.first <= day <= self.last


def is_within(periods: list[str], now: datetime) -> bool:
    return any(read_period(text).holds(now) for text in periods)


def readable_period(value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError(EXAMPLES)
    read_period(value)
    return value


@lru_cache(maxsize=4096)
def read_period(text: str) -> Period:
    """Read a period, or raise ValueError with the fix."""
    text = re.sub("[\u2013\u2014]", "-", " ".join(text.lower().split()))
    text = re.sub(r" ?(-|,|\.\.) ?", r"\1", text)
    days, start, end = text, 0, MINUTES_A_DAY
    if hours := HOURS.search(text):
        days = text[: hours.start()]
        start, end = minutes(hours[1], hours[2]), minutes(hours[3], hours[4])
        if start in (end, MINUTES_A_DAY):
            raise ValueError("these hours are empty. A whole day is 00:00-24:00")
        if not days:
            return Period(start=start, end=end)
    if not (dates := DATES.fullmatch(days)):
        return Period(weekdays_in(days), start=start, end=end)
    first, last = day_of(dates[1]), day_of(dates[2] or dates[1])
    if last < first:
        raise ValueError(f"{last} is before {first}. Put the earlier date first")
    return Period(first=first, last=last, start=start, end=end)


def minutes(hour: str, minute: str) -> int:
    total = int(hour) * 60 + int(minute)
    if int(minute) > 59 or total > MINUTES_A_DAY:
        raise ValueError(f"{hour}:{minute} is no time of day. Write 00:00 to 24:00")
    return total


def day_of(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text} is no date. Write year-month-day") from None


def weekdays_in(text: str) -> frozenset[int]:
    found: set[int] = set()
    for span in text.split(","):
        first_name, dash, last_name = span.partition("-")
        first, last = weekday(first_name), weekday(last_name if dash else first_name)
        found.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return frozenset(found)


def weekday(name: str) -> int:
    for number, full in enumerate(WEEKDAYS):
        if len(name) >= 3 and full.startswith(name):
            return number
    raise ValueError(EXAMPLES)
