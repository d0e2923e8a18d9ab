"""How to address each person who holds a role."""

from pydantic import BaseModel

from bot.store.sql import Table


class Person(BaseModel):
    id: int
    name: str
    language: str = ""
    timezone: str = ""


class People(Table[Person]):
    name, row = "people", Person

    async def find(self, person: int) -> Person:
        """Someone who has never written is known by their id."""
        return await self.get(person) or Person(id=person, name=str(person))

    async def meet(self, person: int, name: str, language: str) -> Person:
        known = await self.get(person)
        if not known:
            return await self._insert(Person(id=person, name=name, language=language))
        language = language or known.language  # some updates carry none
        if (known.name, known.language) != (name, language):
            await self.update(known, name=name, language=language)
        return known
