"""A long job pauses for others' transactions, but not when alone and not for ever."""

from types import SimpleNamespace

import pytest

from bot.runtime import yielding


@pytest.mark.parametrize(("others", "pauses"), [(0, 0), (1, 1), (3, 3), (99, yielding.MOST_PAUSES)])
async def test_a_job_pauses_while_others_use_the_store(monkeypatch, others, pauses):
    store, slept = SimpleNamespace(uses=7), []

    async def sleep(seconds):
        slept.append(seconds)
        store.uses += len(slept) < others

    monkeypatch.setattr(yielding, "asyncio", SimpleNamespace(sleep=sleep))
    right_of_way = yielding.RightOfWay(store)
    store.uses += 1 + bool(others)
    await right_of_way.give()
    assert len(slept) == pauses
