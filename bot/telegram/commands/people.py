"""/people: who holds which role, and the buttons that change it."""

import hashlib
from collections import Counter

from bot.cards.phrases import one_line
from bot.policy import ADMIN, PolicyInForce
from bot.store import Button, Person
from bot.telegram.commands.agents import describe_agents
from bot.telegram.commands.menu import PERSON_ID
from bot.telegram.commands.visit import Visit

PEOPLE_ON_A_PAGE = 16
MOST_ROLE_BUTTONS = 60
SEARCH_BYTES = 48  # a button carries 64
PAGE = r"[0-9]{1,5}:.*"
CHANGE = rf"{PERSON_ID}:(remove:|(give|take):[0-9a-f]{{12}})"


def code_of(role: str) -> str:
    """Name a role in few enough bytes for a button, whatever its place in the file."""
    return hashlib.sha256(role.encode()).hexdigest()[:12]


def name_of(person: Person) -> str:
    return one_line(person.name, 40)


def name_and_id(person: Person) -> str:
    """Name someone so that a namesake can't be taken for them."""
    return name_of(person) if person.name == str(person.id) else f"{name_of(person)} ({person.id})"


def in_pairs(buttons: list[Button]) -> list[list[Button]]:
    return [buttons[start : start + 2] for start in range(0, len(buttons), 2)]


class PeopleScreens:
    def __init__(self, policy: PolicyInForce) -> None:
        self._policy = policy

    async def show(self, visit: Visit, search: str) -> None:
        search = " ".join(search.split()).encode()[:SEARCH_BYTES].decode(errors="ignore")
        await self.send_page(visit, 0, search)

    async def turn_page(self, visit: Visit, subject: str) -> str:
        page, _, search = subject.partition(":")
        await visit.dismiss()
        await self.send_page(visit, int(page), search)
        return ""

    async def open(self, visit: Visit, person: str) -> str:
        if not self._policy.current.roles_of(int(person)):
            return visit.words("people.gone")
        await visit.dismiss()
        await self.send_person(visit, int(person))
        return ""

    async def change(self, visit: Visit, subject: str) -> str:
        """Act on a role's button. Making or unmaking an admin, and any removal, ask first."""
        return await self._change(visit, subject, is_confirmed=False)

    async def confirm(self, visit: Visit, subject: str) -> str:
        return await self._change(visit, subject, is_confirmed=True)

    async def send_page(self, visit: Visit, page: int, search: str) -> None:
        words, people = visit.words, await self._matching(visit, search)
        if not people:
            await visit.say("people.none", search=one_line(search, SEARCH_BYTES))
            return
        pages = range(0, len(people), PEOPLE_ON_A_PAGE)
        page = min(page, len(pages) - 1)
        namesakes = Counter(name_of(person).casefold() for person in people)
        lines, buttons = [words("people.heading", count=len(people))], []
        for person in people[pages[page] :][:PEOPLE_ON_A_PAGE]:
            is_alone = namesakes[name_of(person).casefold()] == 1
            name = name_of(person) if is_alone else name_and_id(person)
            lines.append(f"{name} – {self._roles(person.id)}")
            buttons.append(Button.to("person", person.id, name))
        keyboard = in_pairs(buttons)
        if len(pages) > 1:
            lines += ["", words("people.page", page=page + 1, pages=len(pages))]
            turns = {"people.previous": page - 1, "people.next": page + 1}
            keyboard.append(
                [
                    Button.to("people", f"{number % len(pages)}:{search}", words(label))
                    for label, number in turns.items()
                ]
            )
        lines += ["", words("people.hint")]
        if not page and not search:
            lines += await describe_agents(visit, self._policy.current)
        await visit.send("\n".join(lines), keyboard)

    async def send_person(self, visit: Visit, person: int, news: str = "") -> None:
        policy, words = self._policy.current, visit.words
        held, buttons = policy.roles_of(person), []
        for role in list(policy.file.roles)[:MOST_ROLE_BUTTONS]:
            verb = "take" if role in held else "give"
            label = words(f"people.{verb}", role=one_line(role, 30))
            buttons.append(Button.to("role", f"{person}:{verb}:{code_of(role)}", label))
        remove = Button.to("role", f"{person}:remove:", words("people.remove"))
        back = Button.to("people", "0:", words("people.back"))
        name = name_and_id(await visit.tx.people.find(person))
        text = words("people.person", name=name, roles=self._roles(person))
        await visit.send(f"{news}\n\n{text}".strip(), [*in_pairs(buttons), [remove, back]])

    async def _change(self, visit: Visit, subject: str, is_confirmed: bool) -> str:
        policy, words = self._policy.current, visit.words
        number, verb, code = subject.split(":")
        person, held = int(number), policy.roles_of(int(number))
        role = next((role for role in policy.file.roles if code_of(role) == code), "")
        if not held:
            return words("people.gone")
        if code and not role:
            return words("tap.gone")
        if role and (role in held) == (verb == "give"):
            return words("policy.already")
        if verb == "take" and held == {role}:
            return words("people.only_role")
        if verb != "give" and role in ("", ADMIN) and policy.admins == [person]:
            return words("people.last_admin")
        await visit.dismiss()
        if is_confirmed or role not in ("", ADMIN):
            await visit.leave_errand("change_roles", number, verb, role)
            return ""
        name = name_and_id(await visit.tx.people.find(person))
        yes = Button.to("role_sure", subject, words(f"people.yes_{verb}"))
        no = Button.to("person", person, words("edit.cancel"))
        await visit.send(words(f"people.ask_{verb}", name=name), [[yes, no]])
        return ""

    async def _matching(self, visit: Visit, search: str) -> list[Person]:
        """List by name those with a role whose name, id or role fits. Strangers' names stay out."""
        policy, search = self._policy.current, search.casefold()
        ids = {person for people in policy.file.roles.values() for person in people}
        people = [
            person
            for person in await visit.tx.people.find_all(ids)
            if search in person.name.casefold()
            or search in (str(person.id), *map(str.casefold, policy.roles_of(person.id)))
        ]
        return sorted(people, key=lambda p: (p.name == str(p.id), p.name.casefold(), p.id))

    def _roles(self, person: int) -> str:
        return one_line(", ".join(sorted(self._policy.current.roles_of(person))), 120)
