import os
import re
from pathlib import Path
from unittest import mock

import pytest

from bot.settings import Settings, load_settings
from tools.errors import SetupError

EXAMPLE = (Path(__file__).parents[1] / ".env.example").read_text()


@pytest.fixture
def load(tmp_path):
    def load(content, **environment):
        (tmp_path / ".env").write_bytes(content if isinstance(content, bytes) else content.encode())
        with mock.patch.dict(
            os.environ, {"SIGNOFF_HOME": str(tmp_path), **environment}, clear=True
        ):
            return load_settings()

    return load


def test_the_example_names_every_variable_and_no_other():
    assert set(re.findall(r"(?m)^#?([A-Z_]+)=", EXAMPLE)) == set(Settings.variables().values())


def test_the_examples_values_are_the_defaults(load):
    uncommented = load(re.sub(r"(?m)^#(?=[A-Z_]+=)(?!OLLAMA_HOST)", "", EXAMPLE))
    assert uncommented.model_dump() == load("").model_dump()


@pytest.mark.parametrize(
    "content",
    [
        "SIGNOFF_MODEL=openai:a\n",
        "\ufeffSIGNOFF_MODEL=openai:a\r\n",
        'export SIGNOFF_MODEL = "openai:a"  # mine',
        "signoff_model='OpenAI:a'",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_settings(load, content):
    assert load(content).model == "openai:a"


def test_the_environment_wins_over_the_file(load):
    assert load("SIGNOFF_MODEL=openai:a", SIGNOFF_MODEL="openai:b").model == "openai:b"


@pytest.mark.parametrize(
    "content, error",
    [
        (
            "\nSIGNOFF_MODLE=x",
            ".env:2: unknown setting SIGNOFF_MODLE. Did you mean 'SIGNOFF_MODEL'",
        ),
        ("SIGNOFF_MODEL=gpt", "SIGNOFF_MODEL: write one of ollama:NAME"),
        ("TELEGRAM_BOT_TOKEN: 1:secret", ".env:1: cannot read this line"),
        ("OPENAI_API_KEY=secret1\nOPENAI_API_KEY=secret2", ".env:2: OPENAI_API_KEY is set twice"),
        ("SIGNOFF_TIMEZONE=Mars", "write a time zone"),
        ("SIGNOFF_MODEL=openai:a".encode("utf-16"), "Save the file as UTF-8"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_mistake_is_named_without_quoting_a_secret(load, content, error):
    with pytest.raises(SetupError) as raised:
        load(content)
    assert error in str(raised.value) and "secret" not in str(raised.value)
