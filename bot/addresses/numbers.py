"""Telling phone and account numbers from dates, times and amounts."""

import re

YEAR = r"(?:19|20)\d\d"
MOMENT = (
    rf"(?:{YEAR}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]{YEAR}|\d\d?\.\d\d\.\d\d(?![.-]\d)"
    r"|\d\d?:\d\d|\d\d?\.\d\d ?- ?\d\d?\.\d\d)(?!\d)"
)
GAP = r"(?:[ .-]|[ -]?\(|\)[ -]?| - )?"
DIGIT_RUN = (
    r"(?:\((?=\+?\d{1,5}\)))?"  # the bracket around a code
    rf"(?:\+(?:{GAP}\d){{7}}|(?<!\w)(?<!\w-)(?<!\d[.,])\d)(?:(?! {MOMENT}){GAP}\d)*+"
)
BLOCK = r"(?=[^\W\d]{0,3}\d)[^\W_]"  # the start of a group that has a digit, as a word hasn't
IBAN = (
    r"(?<!\w)[^\W\d_]{2}\d\d(?:[^\W_]{11,30}(?!\w)"
    rf"|(?:[ -][^\W\d_]{{4}})?(?:[ -]{BLOCK}{{4}}(?!\w)){{2,7}}(?:[ -]{BLOCK}{{1,3}}(?!\w))?)"
)
WALLET = r"(?<!\w)(?:0x[0-9a-f]{40}|bc1[0-9a-z]{25,87})(?!\w)"

QUANTITY = re.compile(
    r"[1-9]\d{0,2}(?:[ .]\d{3})+(?:\.\d\d?)?"  # 1 250 000.50
    r"|\d+\.\d+(?:(?: | ?- ?)\d+(?:\.\d+)?)*|\+\d+\.\d\d?"  # decimals
    r"|[1-9]\d{0,3}0{5,}|[1-9]\d*000 ?- ?\d+000"  # a round sum, or a range of them
    r"|1\d{9}(?:\d{3})?"  # seconds or milliseconds since 1970
    rf"|{YEAR}[01]\d[0-3]\d[ -]?\d{{4}}(?:\d\d)?|{YEAR}(?:[ -]+{YEAR})+"
)
CURRENCY = r"[$€£¥₽₹]|\b(?:usd|eur|gbp|chf|rub|руб)\b"
CURRENCY_BEFORE = re.compile(rf"(?:{CURRENCY}) ?$", re.IGNORECASE)
UNIT_AFTER = re.compile(rf"\w|-[a-z]|%| ?(?:{CURRENCY})(?! ?\d)", re.IGNORECASE)
MOST_DIGITS = 34


def is_number_of_someone(text: str, start: int, end: int) -> bool:
    """Say whether this run of digits reads as a phone or account number."""
    number = text[start:end]
    groups = re.findall(r"\d+", number)
    is_international = "+" in number
    if not (7 if is_international else 9) <= sum(map(len, groups)) <= MOST_DIGITS:
        return False
    if QUANTITY.fullmatch(number):
        return False
    if is_international:
        return True
    if UNIT_AFTER.match(text, end) or CURRENCY_BEFORE.search(text, max(0, start - 4), start):
        return False
    is_dialled_in_pairs = number[0] == "0" and all(len(group) == 2 for group in groups)
    return is_dialled_in_pairs or max(map(len, groups)) > 2  # else it is a row of small numbers


def is_account(code: str) -> bool:
    """Say whether what is shaped like an IBAN is one. A wrong checksum doesn't excuse it."""
    is_hash = re.fullmatch(r"[a-f]{2}\d+[a-f][0-9a-f]*", code)
    return sum(map(str.isdigit, code)) >= 10 and not is_hash
