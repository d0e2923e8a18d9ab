"""A course catalogue. Copy this file into custom_tools/ and restart Signoff."""

import csv
from decimal import ROUND_HALF_UP, Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tools import Context, ToolError, tool

Code = Literal["AGENT", "MLOPS", "KAFKA"]
COURSES = {
    "AGENT": {"title": "Building AI agents", "price": 90000},
    "MLOPS": {"title": "Machine learning in production", "price": 90000},
    "KAFKA": {"title": "Streaming with Kafka", "price": 96000},
}


@tool(read_only=True)
def get_course_info(code: Code) -> dict[str, object]:
    """Tell a course's title and full price.

    Args:
        code: The course's code.
    """
    return COURSES[code]


@tool(read_only=True)
def calc_discount(
    price: Annotated[Decimal, Field(ge=0, le=10**9)],
    percent: Annotated[Decimal, Field(ge=0, le=100)],
) -> Decimal:
    """Work out a price after a discount, to the nearest whole unit.

    Args:
        price: The full price, from get_course_info.
        percent: The discount, such as 15 for 15%.
    """
    return (price * (100 - percent) / 100).quantize(Decimal(1), ROUND_HALF_UP)


def check_name(name: str) -> str:
    if not name[:1].isalpha():  # or a spreadsheet could take it for a formula
        raise ValueError("a name starts with a letter")
    return name


def preview_enrolment(code: Code) -> str:
    return f"{COURSES[code]['title']}, full price {COURSES[code]['price']}"


@tool(preview=preview_enrolment)
def enroll(
    context: Context,
    code: Code,
    student: Annotated[str, Field(max_length=100), AfterValidator(check_name)],
) -> str:
    """Enrol a student on a course. This cannot be undone.

    Args:
        student: The student's full name.
    """
    register = context.workspace.resolve("enrolments.csv")
    register.parent.mkdir(parents=True, exist_ok=True)
    with register.open("a+", encoding="utf-8", newline="") as file:
        file.seek(0)
        if [code, student] in list(csv.reader(file)):
            raise ToolError(f"{student} is already on {code}. Tell the person.")
        csv.writer(file).writerow([code, student])
    return f"Enrolled {student} on {code}."
