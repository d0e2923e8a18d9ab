"""The presets, the JSON Schema and the manual's recipes."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from bot.policy.edit import with_id_added
from bot.policy.schema import PolicyFile

ROOT = Path(__file__).parents[2]
SCHEMA = (ROOT / "policies" / "policy.schema.json").read_text()
PRESETS = {
    name: (ROOT / "policies" / f"{name}.yaml").read_text()
    for name in ("personal", "team", "readonly")
}
PAGE = (ROOT / "docs/admin/policy/reference.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^### (.*?)\n.*?```yaml\n(.*?)```", PAGE, re.S | re.M))


@pytest.mark.parametrize("name", PRESETS | RECIPES)
def test_it_passes_its_own_tests_and_the_schema_with_no_warning(check, name):
    text = (PRESETS | RECIPES)[name]
    policy = check(text)
    assert policy.file.tests and not policy.warnings
    jsonschema.validate(YAML(typ="safe").load(text), json.loads(SCHEMA))


def test_every_yaml_block_of_the_manual_is_run():
    assert len(RECIPES) == PAGE.count("```yaml") > 0


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_takes_its_first_admin_and_keeps_its_comments(check, name):
    policy = check(with_id_added(PRESETS[name], ("roles", "admin"), 7))
    assert policy.admins == [7] and not policy.warnings
    assert re.findall("#.*", policy.text) == re.findall("#.*", PRESETS[name])


def test_the_schema_is_current():
    assert json.dumps(PolicyFile.model_json_schema(), indent=1) + "\n" == SCHEMA


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_has_a_line_for_every_built_in_tool(check, name, registry):
    samples = {"pay", "balance", "read_inbox", "broken", "probe", "fetch"}
    assert set(check(PRESETS[name]).file.tools) == set(registry.known) - samples
