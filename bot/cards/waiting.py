"""Who has approved a waiting call, and who still must."""

from dataclasses import replace

from bot.cards.phrases import names_of, one_line
from bot.decision import Approval, Decision, seat, teams
from bot.locales import Words
from bot.store import Call, Card, Transaction


async def waiting_lines(tx: Transaction, card: Card, call: Call, words: Words) -> list[str]:
    """Say who has approved so far, and whom each group of approvers still waits for."""
    decision, lines = call.verdict, []
    votes = [person for person in call.votes if person in decision.approvers]
    has_one_group = len(decision.approvals) == 1
    if votes and has_one_group and len(votes) < decision.quorum:
        names = await names_of(tx, votes)
        lines.append(words("card.votes", names=names, have=len(votes), need=decision.quorum))
    elif votes:
        lines.append(words("card.votes_so_far", names=await names_of(tx, votes)))
    all_awaited: set[int] = set()
    for approval, need in still_needed(decision, votes):
        awaited = [person for person in approval.voters if person not in votes]
        all_awaited.update(awaited)
        if decision.approvers == [card.reader] and not card.shared:
            continue
        people = await names_of(tx, awaited)
        if has_one_group:
            key = "card.waiting_for_some" if need < len(awaited) else "card.waiting_for"
        else:
            key = "card.needed_from_some" if need < len(awaited) else "card.needed_from"
        roles = one_line(words("card.or").join(approval.approvers), 60)
        lines.append(words(key, names=people, need=need, roles=roles))
    if not votes and any(map(shares_people, teams(decision.approvals))):
        lines.append(words("card.different_people"))
    copies = await tx.cards.of(call.id)
    lost = {copy.reader for copy in copies if copy.unreachable} & all_awaited
    if any(copy.shared and copy.unreachable for copy in copies):
        lost = all_awaited - {copy.reader for copy in copies if not copy.unreachable}
    if lost:
        lines.append(words("card.unreachable", names=await names_of(tx, sorted(lost))))
    return lines


def still_needed(decision: Decision, votes: list[int]) -> list[tuple[Approval, int]]:
    """List the groups that lack votes, and how many.

    A voter with two roles counts for either, so the last vote may come from more than one group.
    """
    lacking, needed = dict(decision.lacking(votes)), []
    for team in teams(decision.approvals):
        short = [(group, lacking[group]) for group in team if group in lacking]
        if sum(need for _, need in short) == 1 and shares_people(team):
            short = [(who_could_finish(team, votes), 1)]
        needed += short
    return needed


def who_could_finish(team: list[Approval], votes: list[int]) -> Approval:
    """Gather the groups of a team from which one more vote would complete it."""
    seats = sum(group.quorum for group in team)
    roles: list[str] = []
    people: set[int] = set()
    newcomer = 0  # nobody's id, standing for someone who is in one group alone
    for group in team:
        widened = replace(group, voters=(*group.voters, newcomer))
        trial = [widened if other is group else other for other in team]
        if len(seat(trial, [*votes, newcomer])) == seats and set(group.voters) - set(votes):
            roles += group.approvers
            people.update(group.voters)
    return Approval(approvers=tuple(roles), voters=tuple(sorted(people)))


def shares_people(team: list[Approval]) -> bool:
    voters = [person for group in team for person in group.voters]
    return len(set(voters)) < len(voters)
