"""Overwriting what SQLite leaves of erased rows, a few pages at a time.

`secure_delete` zeroes a deleted row, but not the copies that stayed behind when the row was moved
between pages. VACUUM would drop them, but stops every writer for as long as it takes to write the
whole file again, and needs room for a second one. The copies lie in the unused parts of b-tree
pages, which SQLite never reads: https://www.sqlite.org/fileformat2.html#b_tree_pages
"""

import os
import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path

PAGES_AT_ONCE = 1000
FILE_HEADER = 100  # bytes, before the first page's own
HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by a b-tree page's first byte
# Any other page begins with a page number, whose first byte is below 2 up to this many pages.
PAGES_TOLD_APART = 2 << 24


class StillInUse(Exception):
    """Another connection is reading the old rows, or is writing just now."""


def wipe_pages(connection: sqlite3.Connection, path: Path, file: int, first: int) -> int | None:
    """Zero the unused bytes of some pages. Return the next page to wipe, or None after the last."""
    [[patience]] = connection.execute("PRAGMA busy_timeout")
    connection.execute("PRAGMA busy_timeout = 0")  # every chat waits while we do
    try:
        [[is_busy, _, _]] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_busy:
            raise StillInUse
        connection.execute("BEGIN IMMEDIATE")
    finally:
        connection.execute(f"PRAGMA busy_timeout = {int(patience)}")
    try:
        # With the write lock and an empty log, nobody can write to the file but us.
        if path.with_name(f"{path.name}-wal").stat().st_size:
            raise StillInUse
        [[size]] = connection.execute("PRAGMA page_size")
        [[count]] = connection.execute("PRAGMA page_count")
        if count < PAGES_TOLD_APART:
            wipe_range(file, size, range(first, min(first + PAGES_AT_ONCE, count)))
    finally:
        connection.execute("ROLLBACK")
        connection.execute("PRAGMA shrink_memory")  # or a cached page would be written back stale
    if count >= PAGES_TOLD_APART:
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return None
    return first + PAGES_AT_ONCE if first + PAGES_AT_ONCE < count else None


def wipe_range(file: int, size: int, numbers: range) -> None:
    pages, has_written = os.pread(file, size * len(numbers), size * numbers.start), False
    for position, number in enumerate(numbers):
        page = pages[position * size : (position + 1) * size]
        for start, end in unused_parts(page, FILE_HEADER if number == 0 else 0):
            if page.count(0, start, end) < end - start:
                os.pwrite(file, bytes(end - start), number * size + start)
                has_written = True
    if has_written:
        os.fsync(file)


def unused_parts(page: bytes, header: int) -> Iterator[tuple[int, int]]:
    """Yield the gap before a b-tree page's cells, and the inside of each free block among them."""
    if page[header] not in HEADER_BYTES:
        return
    free_block, cells, content = struct.unpack_from(">HHH", page, header + 1)
    gap, content = header + HEADER_BYTES[page[header]] + 2 * cells, content or 65536
    if not gap <= content <= len(page):
        return  # damaged, which is no reason to damage it further
    yield gap, content
    while content <= free_block <= len(page) - 4:
        following, length = struct.unpack_from(">HH", page, free_block)
        if length < 4 or free_block + length > len(page):
            return
        yield free_block + 4, free_block + length
        content, free_block = free_block + length, following
