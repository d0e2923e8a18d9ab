import pytest

from tests.standins.world import POLICY, pay

HOSTILE = "\x1b]0;owned\x07\x9b2J[/bold]"


@pytest.fixture(autouse=True)
def no_token(process):
    del process.env["TELEGRAM_BOT_TOKEN"]


async def test_a_call_runs_only_once_it_is_approved(process, terminal):
    script = process.model.script
    chat = terminal("chat")
    await chat.answer("> ", script(pay("bob", note=HOSTILE), f"paid {HOSTILE}"))
    await chat.sees(r"(?s)bob.*Approve\?")
    assert process.ledger == []
    chat.child.sendline("Y")
    await chat.answer("(?s)paid .*> ", script(pay("eve")) + "\ny")  # typed ahead
    await chat.answer(r"Approve\?", "wrong person")
    await chat.answer("(?s)done job.*> ", "/tools")
    assert "wrong person" in process.model.results()[-1]
    await chat.answer("(?s)With approval.*> ", script(pay("carol")))
    await chat.sees(r"Approve\?")
    assert await chat.ends("c") in (1, 130)
    assert "\x1b]0;" not in chat.screen and "\x9b" not in chat.screen
    assert process.ledger == ["bob 50"]

    again = terminal("chat")
    await again.answer(r"(?s)carol.*Approve\?", "n")
    await again.sees("(?s)done job.*> ")
    assert await again.ends("d") == 0
    assert process.ledger == ["bob 50"]
    assert [path.name for path in (process.home / "data").glob("*.db")] == ["terminal.db"]
    assert not process.telegram.calls


async def test_what_needs_another_approver_is_denied(process):
    process.policy.write_text(POLICY + "    approval: {approvers: [admin], quorum: 2}\n")
    result = await process.cli("chat", stdin=f"{process.model.script(pay())}\ny\n")
    assert result.returncode == 0, result.stderr
    assert "done job" in result.stdout and "Approve?" not in result.stdout
    assert "Denied: it needs 2 approval" in process.model.results()[-1]
    assert process.ledger == []


async def test_a_plan_is_asked_step_by_step(process):
    tag = process.model.script([pay(f"payee{n}", n) for n in range(1, 5)])
    result = await process.cli("chat", stdin=f"{tag}\ny\ny\nn\ny\n")
    assert result.stdout.count("Approve?") == 4 and "done job" in result.stdout, result.stderr
    assert process.ledger == ["payee1 1", "payee2 2", "payee4 4"]
