"""Waiting for a call to end."""

import asyncio

import pytest


async def test_an_ended_call_comes_back_at_once(rig):
    call = await rig.ask("balance")
    async with asyncio.timeout(3):
        assert await rig.gate.wait(call.id, 60) == call


async def test_a_waiting_call_comes_back_as_it_stands_when_the_time_is_up(rig):
    call = await rig.ask()
    async with asyncio.timeout(3):
        assert await rig.gate.wait(call.id, 0.005) == call


async def test_every_waiter_is_woken_by_the_end_and_not_by_the_approval(rig):
    call = await rig.ask()
    waiters = [asyncio.create_task(rig.gate.wait(call.id, 60)) for _ in range(2)]
    await rig.answer(call)
    await rig.get(call)
    assert not any(waiter.done() for waiter in waiters)
    done = await rig.work(call)
    async with asyncio.timeout(3):
        assert await asyncio.gather(*waiters) == [done, done]


async def test_an_unknown_id_is_an_error(rig):
    with pytest.raises(KeyError, match="nothing"):
        await rig.gate.wait("nothing", 60)
