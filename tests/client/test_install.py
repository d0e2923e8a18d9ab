"""The settings that `signoff hook` prints and merges."""

import json

import pytest

MINE = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo привет"}]}
SETTINGS = json.dumps({"model": "x", "hooks": {"PreToolUse": [MINE]}}, indent=1)


@pytest.fixture
def settings(world):
    (world.home / ".claude").mkdir()
    return world.home / ".claude" / "settings.json"


@pytest.fixture
def install(world, ci):
    return lambda *more, **env: ci.signoff(
        "hook", "claude", "--install", *more, HOME=str(world.home), **env
    )


@pytest.mark.parametrize("saved", [SETTINGS, "\ufeff" + SETTINGS.replace("\n", "\r\n")])
async def test_it_merges_once_and_keeps_a_copy(world, ci, settings, install, saved):
    settings.write_bytes(saved.encode())
    assert (await install()).returncode == 0
    assert "has the hooks already" in (await install()).stdout
    [copy] = settings.parent.glob("*.before-signoff-*")
    assert copy.read_bytes() == saved.encode()
    await install("--timeout", "2h")
    merged = json.loads(settings.read_text())
    mine, ours = merged["hooks"]["PreToolUse"]
    assert merged["model"] == "x" and mine == MINE and ours["hooks"][0]["timeout"] > 7200
    token = world.home / ".config" / "signoff" / "claude.token"
    assert token.read_text().strip() == ci.token and token.stat().st_mode & 0o777 == 0o600
    assert ci.token not in settings.read_text()


async def test_what_cannot_work_changes_nothing(world, settings, install):
    cases = [
        ("// mine\n{}", {}, "no comments"),
        ('{"hooks": []}', {}, "must be an object"),
        ('{"a": 1, "a": 2}', {}, "twice"),
        ("{}", {"SIGNOFF_AGENT_TOKEN": "wrong"}, "401"),
    ]
    for saved, env, cause in cases:
        settings.write_text(saved)
        ended = await install(**env)
        assert ended.returncode == 2 and cause in ended.stderr
        assert settings.read_text() == saved and not (world.home / ".config").exists()


@pytest.mark.parametrize("client", ["claude", "codex"])
async def test_the_printed_hook_blocks_even_if_signoff_is_gone(world, ci, client):
    printed = await ci.signoff("hook", client, "--print-settings", HOME=str(world.home))
    [hook] = json.loads(printed.stdout)["hooks"]["PreToolUse"][0]["hooks"]
    assert hook["onFailure"] == "block" and not (world.home / f".{client}").exists()
    ended = await ci.start("sh", "-c", f"{world.home}/gone{hook['command']}")
    assert ended.returncode == 2 and "has blocked this call" in ended.stderr
