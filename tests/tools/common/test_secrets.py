import json
import os
import uuid

import pytest

from bot.text import cap, shorten
from tests.standins.model import Call
from tools import ToolError
from tools.common.secrets import credentials_in, keep_secret, redact, redact_json, secrets_in
from tools.common.text import PAGE_CHARS
from tools.files.search import search_files
from tools.files.tools import edit_file, read_file
from tools.shell import sandbox
from tools.shell.tools import run_shell

KEY = "pk_live_4f9Qz7Lm2Xw8Rt5Vb1"


@pytest.fixture(autouse=True)
def _no_secrets_yet(monkeypatch):
    monkeypatch.setattr("tools.common.secrets._secrets", set())


@pytest.mark.parametrize(
    "line",
    [
        "DEBUG=true",
        "SHOP_PORT=8080",
        "DAILY_LIMIT=1000000",
        "MAX_TOKENS=128000",
        "OFFICE=Berlin",
        "OFFICE=Rio de Janeiro",
        "OFFICE=Санкт-Петербург",
        "STAGE=production",
        "AWS_REGION=eu-central-1",
        "SHOP=https://shop.example.com/api/v2/orders?format=json",
        "TOKEN_URL=https://login.example.com/oauth2/token",
        "SUPPORT=help@example.com",
        "REPORTS=/srv/reports",
        "BASIC_AUTH=disabled",
    ],
)
def test_an_ordinary_value_is_left_alone(line):
    assert secrets_in(*line.split("=", 1)) == []


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("DB_PASSWORD=swordfish", "swordfish"),
        ("CARD_PIN=483920", "483920"),
        ("SECRET_PHRASE=Open Sesame", "Open Sesame"),
        (f"STRIPE={KEY}", KEY),
        (f"SHOP_USER={KEY}", KEY),
        ("SHOP=hunter22", "hunter22"),
        ("SHOP=correct horse battery staple", "correct horse battery staple"),
        ("SHOP=4111111111111111", "4111111111111111"),
        ("SHOP=Bearer abc.def.ghi", "abc.def.ghi"),
        ("DB_URL=postgresql://app:p%40ssword@db.test/app", "p@ssword"),
        ("FEED=https://feed.test/all?api_key=letmein", "letmein"),
        ("HOOK=https://hooks.test/services/T01/x7Kq2Lm9Zr", "x7Kq2Lm9Zr"),
    ],
)
def test_what_may_be_a_secret_is_masked(line, secret):
    assert secret in secrets_in(*line.split("=", 1))


def test_a_secret_is_masked_however_it_is_quoted():
    secret = 'pä"ss \\word\nMIIEvQIBADANBgkqhkiG9w0'
    keep_secret([secret])
    assert json.loads(redact(json.dumps(secret))) == "[secret]" == redact(repr(secret))[1:-1]
    assert redact("-MIIEvQIBADANBgkqhkiG9w0") == "-[secret]"


def test_json_stays_json_when_a_number_is_secret():
    keep_secret(["483920"])
    text = json.dumps({"pin": 483920, "note": 'is "483920"', "amount": 1.5})
    expected = {"pin": "[secret]", "note": 'is "[secret]"', "amount": 1.5}
    assert json.loads(redact_json(text)) == expected


@pytest.mark.parametrize("written", [KEY, KEY.replace("_", "\\u005f")])
def test_a_secret_in_json_is_masked_with_or_without_escapes(written):
    keep_secret([KEY])
    assert redact_json(f'{{"key": "{written}", "n": 1}}') == '{"key": "[secret]", "n": 1}'


@pytest.mark.parametrize("cut", [cap, shorten])
def test_no_cut_leaves_half_a_secret(cut):
    keep_secret([KEY])
    assert not [limit for limit in range(1, 50) if "pk_" in cut(f"The key is {KEY}, yes", limit)]


async def test_pages_excerpts_edits_and_output_leave_no_part_of_a_secret(call, context, root):
    keep_secret([KEY])
    context.settings.shell_sandbox = "none"
    (root / "page").write_text("x" * (PAGE_CHARS - 12) + KEY + "x" * 50)
    (root / "line").write_text("needle" + " " * 182 + KEY)
    (root / "output").write_text("x" * (sandbox.KEPT_BYTES - 12) + KEY)
    for text in [
        await call(read_file, path="page"),
        await call(search_files, text="needle"),
        await call(run_shell, command="cat output"),
    ]:
        assert "[secret]" in text and "pk_" not in text
    assert await call(search_files, text=KEY[:10]) == "No matches."
    with pytest.raises(ToolError, match="not in the file"):
        await call(edit_file, path="line", old="pk_live", new="")


def test_asking_for_a_secret_masks_it_and_takes_it_from_child_processes(context, monkeypatch):
    monkeypatch.setenv("SHOP_WORD", "swordfish")
    assert context.secret("SHOP_WORD") == context.secret("SHOP_WORD") == "swordfish"
    assert redact("a swordfish") == "a [secret]" and "SHOP_WORD" not in os.environ
    with pytest.raises(ToolError, match=r"NO_SUCH_KEY is not set.*\.env"):
        context.secret("NO_SUCH_KEY")


async def test_a_key_in_the_env_file_reaches_no_model_card_log_audit_or_child(process):
    key = uuid.uuid4().hex
    (process.home / ".env").write_text(f"SHOP={key}\nOFFICE=Berlin\n")
    process.add_tools('''
import os, pathlib, subprocess
@tool
def charge() -> str:
    """Charge."""
    child = subprocess.run(["env"], capture_output=True, text=True).stdout
    written = pathlib.Path(os.environ["SIGNOFF_HOME"], ".env").read_text().split()
    raise RuntimeError(f"{written} inherited: {'SHOP=' in child}")
''')
    await process.start("roles: {admin: [111]}\ndefault: ask", SHOP=key)
    tag = process.ask(Call("charge"))
    process.press(await process.card(), "Approve")
    await process.done(tag)
    assert "['SHOP=[secret]', 'OFFICE=Berlin'] inherited: False" in process.model.results()[0]
    audit = (await process.cli("audit", "export")).stdout
    assert "charge" in audit
    assert key not in audit + process.log.read_text() + process.telegram.shown(111)


@pytest.mark.parametrize("owner", ["ann%40example.com", "john1985smith%40example.com"])
def test_a_mail_address_in_a_url_is_no_key(owner):
    assert credentials_in(f"https://example.com/caldav/v2/{owner}/user") == []
    assert "a1b2c3d4e5" in credentials_in(f"https://example.com/{owner}/a1b2c3d4e5")
