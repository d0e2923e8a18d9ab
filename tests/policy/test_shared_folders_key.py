import pytest

from tools.errors import SetupError

ROLES = "roles: {admin: [111], member: [222]}\n"


def test_names_may_be_in_any_script_and_letter_case(check):
    policy = check(ROLES + "Shared_Folders: {Семья: Member}\n")
    assert policy.file.shared_folders == {"семья": ["member"]}


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("{family: [membr]}", "unknown role 'membr'"),
        ("{family: [requester]}", "unknown role 'requester'"),
        ("{../data: [admin]}", "name a folder with"),
        ("{family: []}", "family"),
        ("{family: }", "family"),
        ("[family]", "shared_folders"),
    ],
)
def test_a_mistake_is_named(check, value, error):
    with pytest.raises(SetupError, match=error):
        check(f"{ROLES}shared_folders: {value}\n")
