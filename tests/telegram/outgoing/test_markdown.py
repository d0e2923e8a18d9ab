from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.telegram.outgoing.markdown import letters, render
from bot.telegram.outgoing.styled import utf16_length
from tests.standins.telegram_text import as_stored

MARKUP = [*"*_`~[]()<>#|\\!-\n ", "**", "```", "\n\n", "\n> ", "\n1. ", "&amp;", "](http://a.b)"]
PIECES = st.sampled_from([*MARKUP, "word", "é7", "😀", "**b** " * 60, "long😀" * 400])


def styles(styled):
    return [(span.style, styled.text[span.start : span.end]) for span in styled.spans]


@given(st.lists(PIECES | st.text(max_size=5), max_size=40).map("".join))
def test_rendering_and_splitting_lose_no_text_and_keep_to_the_limits(markdown):
    whole = render(markdown)
    parts = whole.split()
    languages = letters("".join(span.language for span in whole.spans))
    assert letters(markdown) - letters(whole.text) - languages == Counter()
    assert "".join("".join(part.text for part in parts).split()) == "".join(whole.text.split())
    for part in parts:
        length = utf16_length(part.text)
        assert part.text.strip() and length <= 4096 and len(part.spans) <= 100
        assert all(0 < e.length <= length - e.offset for e in part.entities())
        as_stored(part.text, [entity.to_dict() for entity in part.entities()])  # or it raises


@pytest.mark.parametrize(
    "text",
    [
        *["List<int>", "2*3*4", "2**3**4", "$HOME/$USER", "<a@b.example>", "<b>x</b> &amp;"],
        *["__init__", "a_b_c", "*.py,*.md", "handlers[0](event)", r"C:\Users\.ssh", "👩‍👩‍👧"],
        *[">= 5", ">5", ">>> print(1)", "make \\\nall", "[1]: https://a.example"],
        *[
            "单价*(1+税率)*数量",
            "长（米）*宽（米）*高",
            "文件_名称_一",
            "删除*.py和*.md",
            "3*长*宽",
        ],
    ],
)
def test_what_only_looks_like_markup_stays_as_written(text):
    assert (render(text).text, render(text).spans) == (text, [])


@pytest.mark.parametrize(
    ("markdown", "style", "text"),
    [
        ("a **b**", "bold", "b"),
        ("**天气：**明天有雨", "bold", "天气："),
        ("他说**“好”**就走了", "bold", "“好”"),
        ("これは**「重要」**です", "bold", "「重要」"),
        ("**注意。**API is down", "bold", "注意。"),
        ("**스크립트(script)**는", "bold", "스크립트(script)"),
        ("**หมายเหตุ:**ฝนตก", "bold", "หมายเหตุ:"),
        ("用Python**很**方便", "bold", "很"),
        ("*注意：*明天", "italic", "注意："),
        ("~~取消。~~改天", "strikethrough", "取消。"),
        ("```\nif a:\n\tb\n```", "pre", "if a:\n    b"),
        ("# Title", "bold", "Title"),
        ("a *b*", "italic", "b"),
        ("`a*b*`", "code", "a*b*"),
        ("said:\n> one\n> two", "blockquote", "one\ntwo"),
        ("|a|b|\n|-|-|\n|1|2|3|", "pre", "|a|b|\n|-|-|\n|1|2|3|"),
    ],
)
def test_markup_becomes_a_style(markdown, style, text):
    assert styles(render(markdown)) == [(style, text)]


def test_an_emoji_counts_twice_in_an_offset():
    [entity] = render("😀 **a😀**").entities()
    assert (entity.offset, entity.length) == (3, 3)


def test_a_code_block_stays_code_across_a_split():
    code = "\n".join(f"print({number})" for number in range(900))
    parts = render(f"```python\n{code}\n```").split()
    assert len(parts) == 3 and "".join(part.text for part in parts) == code
    for part in parts:
        assert part.spans == [(0, len(part.text), "pre", "python")] and part.text[:5] == "print"


@pytest.mark.parametrize("form", ["[bank.example]({})", "![]({})", "[**a**](<{}> 'b')"])
@pytest.mark.parametrize("address", ["https://other.example/?q=1", "tg://user?id=1"])
def test_a_link_never_hides_its_address(form, address):
    styled = render(form.format(address))
    assert address in styled.text and {span.style for span in styled.spans} <= {"bold"}


@pytest.mark.parametrize(
    "markdown",
    ["[" * 3000 + "a", "> " * 3000 + "a", "- " * 3000 + "a", "*a " * 3000, "*a* " * 125_000]
    + ["*" * depth + "a" * 4000 + "*" * depth for depth in (240, 5000)],
    ids=lambda markdown: f"{markdown[:2]}{len(markdown)}",
)
def test_pathological_markdown_ends_in_few_messages(markdown):
    parts = render(markdown).split()
    assert len(parts) <= len(markdown) // 2000 + 1
    assert sum(part.text.count("a") for part in parts) == markdown.count("a")
