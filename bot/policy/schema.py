"""The shape of the policy file. The descriptions reach editors through the JSON Schema."""

import re
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from bot.decision import Action as ActionName

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION = r"(\d{1,8}(?:\.\d+)?) ?([smhd])"
MAX_DAYS = 3650
MAX_RULES = 1000  # and as many entries: the review compares them in pairs


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def lower_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return {} if value is None else value
    lowered = {lower(key): item for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError("two keys here differ only in letter case. Keep one")
    return lowered


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def one_or_more(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError("put a list in brackets, such as [a, b]")
    return listed(value)


def seconds(value: Any) -> float:
    found = re.fullmatch(DURATION, str(lower(value)))
    if not found:
        raise ValueError("write a number and a unit (s, m, h or d), such as 30m")
    total = float(found[1]) * UNITS[found[2]]
    if not 0 < total <= MAX_DAYS * UNITS["d"]:
        raise ValueError(f"must be more than 0 and at most {MAX_DAYS}d")
    return total


def unquoted(value: Any) -> Any:
    is_number = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", value)
    return int(value) if is_number else value


def user_id(value: Any) -> Any:
    if type(value := unquoted(value)) is not int or not 0 < value < 2**63:
        raise ValueError("write a Telegram user's number. The bot tells a stranger theirs")
    return value


def group_id(value: Any) -> Any:
    if type(value := unquoted(value)) is not int or not -(2**63) < value < 0:
        raise ValueError("write a group's id, which is a negative number")
    return value


@cache
def whole_match(pattern: str) -> SchemaValidator:
    """Compile a pattern for a whole value with pydantic's engine, which runs in linear time."""
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))  # alone, so `a)|(b` can't escape
        return SchemaValidator(core_schema.str_schema(pattern=rf"\A(?:{pattern})\z"))
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"not a usable regular expression: {cause}") from None


def regular_expression(pattern: str) -> str:
    whole_match(pattern)
    return pattern


def host_name(value: str) -> str:
    if not re.fullmatch(r"(\*\.)?[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", value):
        raise ValueError("write a host alone, such as example.com or *.example.com")
    return value


def scalar(value: Any) -> Any:
    if not isinstance(value, bool | int | float | str):
        raise ValueError("write one text, number, true or false")
    return value


ProviderTool = Literal["web_search", "code_execution"]
Action = Annotated[ActionName, BeforeValidator(lower)]
Duration = Annotated[
    float, BeforeValidator(seconds), WithJsonSchema({"type": "string", "pattern": f"^{DURATION}$"})
]
Count = Annotated[int, Field(strict=True, ge=1), BeforeValidator(unquoted)]
Role = Annotated[str, BeforeValidator(lower)]
Scalar = Annotated[bool | int | float | str, BeforeValidator(scalar)]
Listed = BeforeValidator(one_or_more)
NotEmpty = Field(min_length=1)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _any_letter_case(cls, value: Any) -> Any:
        return lower_keys(value)

    @field_validator("*")
    @classmethod
    def _not_blank(cls, value: Any) -> Any:
        """Refuse a key without a value, or a half-written `roles:` would mean everyone."""
        if value is None:
            raise ValueError("give a value, or remove this key")
        return value


class ApprovalKeys(Section):
    approvers: Annotated[list[Role], NotEmpty, Listed] | None = None
    """Roles, or `requester` for whoever's message began the turn."""
    quorum: Count | None = None
    """How many different people must approve."""
    self_approve: bool | None = None
    """Whether the vote of someone who asked for the call, or edited it, counts."""
    timeout: Duration | None = None
    """How long a card waits."""
    grant: Duration | None = None
    """Adds a button that allows the like of this call for this long."""


class Condition(Section):
    equals: Scalar | None = None
    in_: Annotated[list[Scalar], Listed] | None = Field(None, alias="in")
    not_in: Annotated[list[Scalar], Listed] | None = None
    glob: str | None = None
    regex: Annotated[str, Field(max_length=1000), AfterValidator(regular_expression)] | None = None
    """Must match the whole value."""
    min: Decimal | None = None
    max: Decimal | None = None
    path_under: Annotated[list[str], Listed] | None = None
    host_in: Annotated[list[Annotated[str, AfterValidator(host_name)]], Listed] | None = None
    """The host of a URL, or the domain of a mail address."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give an operator and its value, such as {max: 10}")
        return self


class Rule(Section):
    when: dict[str, Condition] = {}
    """Conditions by argument, nested ones by dotted path. All must hold."""
    roles: Annotated[list[Role], NotEmpty, Listed] | None = None
    """The rule applies only to requesters with one of these roles."""
    action: Action
    reason: Annotated[str, Field(max_length=300)] = ""
    """Shown on the card, or to the model for a denial."""
    approval: ApprovalKeys = ApprovalKeys()
    despite_untrusted: bool = False
    """Allow even while the chat holds untrusted text."""


class RateLimit(Section):
    calls: Count
    per: Duration


class ToolEntry(Section):
    action: Action | None = None
    irreversible: bool | None = None
    """True asks before running. False says that an allowed tool's effects can be undone."""
    reason: Annotated[str, Field(max_length=300)] = ""
    approval: ApprovalKeys = ApprovalKeys()
    rules: list[Rule] = []
    """The strictest matching rule wins; if none matches, the entry's own action holds."""
    rate_limit: RateLimit | None = None
    """Past this many calls by one requester, each further one asks."""
    read_only: bool | None = None
    untrusted: bool | None = None
    outbound: bool | None = None

    @model_validator(mode="after")
    def _irreversible_asks(self) -> Self:
        if self.irreversible and self.action == "allow":
            raise ValueError("`irreversible: true` asks, but `action: allow` doesn't. Keep one")
        return self

    @property
    def own_action(self) -> ActionName | None:
        return self.action or ("ask" if self.irreversible else None)


class Limits(Section):
    steps: Annotated[Count, Field(le=1000)] = 12
    """Model calls in one turn."""
    daily_tokens: Annotated[dict[str, Count], BeforeValidator(lower_keys)] = {}
    """Tokens a day for each person, by role. Someone with several listed roles gets the highest."""


class Expectation(Section):
    tool: str
    args: dict[str, Any] = {}
    role: Role = "admin"
    exposed: bool = False
    """Decide as if the chat held untrusted text."""
    expect: Action


class PolicyFile(Section):
    """Signoff's policy: who may ask for what, and who must approve it."""

    roles: Annotated[
        dict[str, Annotated[list[Annotated[int, BeforeValidator(user_id)]], Listed]],
        BeforeValidator(lower_keys),
    ]
    """Telegram user ids by role. Anyone else is a stranger. Only `admin` is special."""
    groups: Annotated[list[Annotated[int, BeforeValidator(group_id)]], Listed] = []
    """The group chats that the bot serves."""
    default: Action = "ask"
    """For a tool that is not listed."""
    approval: ApprovalKeys = ApprovalKeys()
    limits: Limits = Limits()
    tools: Annotated[dict[str, ToolEntry], BeforeValidator(lower_keys)] = {}
    """By name, or by a pattern such as "github__*"."""
    provider_tools: Annotated[list[Annotated[ProviderTool, BeforeValidator(lower)]], Listed] = []
    """Tools that the model's provider runs itself, beyond the gate. Off unless named here."""
    tests: Annotated[list[Expectation], Listed] = []
    """Checked before this file is used."""

    @field_validator("tools")
    @classmethod
    def _not_too_many(cls, tools: dict[str, ToolEntry]) -> dict[str, ToolEntry]:
        if max(len(tools), sum(len(entry.rules) for entry in tools.values())) > MAX_RULES:
            raise ValueError(f"over the limit of {MAX_RULES:,} entries or rules. Merge some")
        return tools
