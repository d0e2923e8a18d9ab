"""How to address each person who holds a role."""

import contextlib
from collections.abc import Iterable
from typing import TypedDict, Unpack
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel

from bot.store.session import Query
from bot.store.table import Table


class Person(BaseModel):
    id: int
    name: str
    language: str = ""
    timezone: str = ""

    def zone_or(self, default: ZoneInfo) -> ZoneInfo:
        """Return the time zone that they chose, or else the default."""
        with contextlib.suppress(ZoneInfoNotFoundError):  # an update can drop a zone's name
            if self.timezone:
                return ZoneInfo(self.timezone)
        return default


class PersonChanges(TypedDict, total=False):
    name: str
    language: str
    timezone: str


class People(Table[Person]):
    name, row = "people", Person

    async def update(self, row: Person, **changes: Unpack[PersonChanges]) -> None:
        await self._update(row, changes)

    def find(self, person: int) -> Query[Person]:
        """Return the person, named by their id if they have never written."""
        return self.get(person).then(lambda known: known or Person(id=person, name=str(person)))

    async def all(self) -> list[Person]:
        return await self._select("1 = 1")

    async def find_all(self, people: Iterable[int]) -> list[Person]:
        """Return these people as `find` would, in one query."""
        known = {person.id: person for person in await self.all()}
        return [known.get(person) or Person(id=person, name=str(person)) for person in people]

    async def meet(self, person: int, name: str, language: str) -> Person:
        known = await self.get(person)
        if not known:
            return await self._insert(Person(id=person, name=name, language=language))
        language = language or known.language  # some updates carry none
        if (known.name, known.language) != (name, language):
            await self.update(known, name=name, language=language)
        return known
