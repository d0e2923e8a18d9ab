"""The reading of shell text, against bash's own."""

import random
import shutil
import subprocess

import pytest

from bot.policy.shell import MAX_PLAIN_CHARS, commands_in, holds_words

# Each text runs twice, with commands that succeed and with commands that fail. The stubs are
# functions, PATH is an empty folder, and the pieces below can spell no builtin and no path.
RECORDER = r"""
record() { local IFS=$'\037'; printf '%s\036' "$*" >&3; return "$status"; }
aa() { record aa "$@"; }
bb() { record bb "$@"; }
command_not_found_handle() { record "$@"; }
while IFS= read -r -d '' text; do
  for status in 0 1; do eval "$text" </dev/null; done
  printf '\0' >&3
done 3>&1 >/dev/null
"""
LITERAL = ["aa", "bb", "-x", "é", "a=b", "a,b", "@%+^", "''", "'a b'", '"a;b"', "'$x\\'", '"\'*!"']
SPECIAL = [
    *"'\"\\$`{}[]*?~#!&|;()<>=\n\r\t\xa0",
    *["{a,b}", "f[1]", "$x", "$(bb)", "\\\n", '"a\\"b"', "$'a'", '"$x"', "x=1 ", "time ", "if "],
]


def generated(rng):
    pieces = [rng.choice(["aa", "bb", "'aa'", 'b"b"'])]
    for _ in range(rng.randrange(4)):
        pieces += [rng.choice([" ", "  ", ""]), rng.choice(LITERAL)]
    if rng.random() < 0.4:
        pieces.insert(rng.randrange(len(pieces) + 1), rng.choice(SPECIAL))
    return "".join(pieces)


def run_by_bash(texts, folder):
    (folder / "empty").mkdir()
    (folder / "f1").touch()  # for a wildcard to find
    done = subprocess.run(
        [shutil.which("bash"), "--norc", "-c", RECORDER],
        input="".join(f"{text}\0" for text in texts).encode(),
        env={"PATH": str(folder / "empty"), "HOME": str(folder), "x": "one two"},
        cwd=folder,
        capture_output=True,
        timeout=60,
    )
    assert done.stderr == b""
    records = done.stdout.decode().split("\0")[:-1]
    return [{tuple(run.split("\x1f")) for run in text.split("\x1e")[:-1]} for text in records]


def test_what_is_read_as_plain_is_what_bash_runs(tmp_path):
    rng = random.Random(12)
    texts = []
    for _ in range(800):
        joiners = rng.choices([rng.choice(["&&", " && ", "||", " || "]), ";", " | "], k=2)
        count = rng.randrange(3)
        texts.append(generated(rng) + "".join(j + generated(rng) for j in joiners[:count]))
    plain = [text for text in texts if commands_in(text)]
    assert 300 < len(plain) < 700
    for text, ran in zip(plain, run_by_bash(plain, tmp_path), strict=True):
        assert set(map(tuple, commands_in(text))) == ran, text


def test_commands_keep_their_order_and_lose_their_quotes():
    text = """ git commit -m "a; b"&&ls 'c d'e ''|wc || pwd; id """
    expected = [["git", "commit", "-m", "a; b"], ["ls", "c de", ""], ["wc"], ["pwd"], ["id"]]
    assert commands_in(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *["", " ", "ls;", ";ls", "ls;;ls", "ls |& wc", "ls &", "ls ||| wc", "ls 'a", "''"],
        *["ls {a,b}", "ls f[1]", "ls ~", "ls *", "ls ?", "ls -\\-x", 'ls "a\\"b"', "ls # a"],
        *["ls $x", 'ls "$x"', "ls `id`", 'ls "`id`"', "ls $(id)", "ls <(id)", "(ls)", "! ls"],
        *["ls\r", "ls\nid", "a\n\\\nb", "ls\xa0a", "ls\u200b", "git >/dev/null push", "ls <a"],
        *["X=1 ls", "time ls", "if ls; then id; fi", "coproc ls", "%1"],
    ],
)
def test_anything_else_is_not_plain(text):
    assert commands_in(text) is None


def test_long_text_is_not_plain():
    assert commands_in("a" * MAX_PLAIN_CHARS)
    assert commands_in("a" * (MAX_PLAIN_CHARS + 1)) is None


@pytest.mark.parametrize(
    "text",
    [
        *["echo $(git push)", "git >/dev/null push", "X=1 /usr/bin/git -C a push", "ls\ngit push"],
        *["g\\it pu''sh", "gi\\\nt push", "git${IFS}push", "g${x}it push", "git $'push'"],
        *["{git,push}", "GIT PUSH &", "sh -c 'git push'", "git pu\u200bsh"],
    ],
)
def test_a_prefix_is_found_however_it_is_dressed(text):
    assert holds_words(text, "git push")


@pytest.mark.parametrize("text", ["git status > a", "legit pushy $x", "push $x git", ""])
def test_other_words_are_not_the_prefix(text):
    assert not holds_words(text, "git push")
