import pytest
from ruamel.yaml import YAML

from bot.policy.edit import with_id_added


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("roles:\n  admin: []  # kept\n", {"admin": [7]}),
        ("roles:\n  admin:  # kept\n  member: [2]\n", {"admin": [7], "member": [2]}),
        ("roles:\n  admin:\n    - 1  # kept\n", {"admin": [1, 7]}),
        ("roles:\n  Admin: 1  # kept\n", {"Admin": [1, 7]}),
        ("roles:  # kept\ndefault: ask\n", {"admin": [7]}),
        ("roles: {}  # kept\n", {"admin": [7]}),
        ("# kept\ndefault: ask\n", {"admin": [7]}),
        ("roles:\n  admin: []\n\n# kept\ndefault: ask\n", {"admin": [7]}),
        ("roles:\n  admin:\n  # kept\ndefault: ask\n", {"admin": [7]}),
        ("roles:\n  member: &all [1]  # kept\n  admin: *all\n", {"member": [1], "admin": [1, 7]}),
        ("roles:\n  admin: &all [1]  # kept\n  member: *all\n", {"member": [1], "admin": [1, 7]}),
    ],
)
def test_an_id_joins_one_role_and_comments_stay(text, roles):
    edited = with_id_added(text, ("roles", "admin"), 7)
    assert YAML(typ="safe").load(edited)["roles"] == roles
    assert "# kept" in edited
