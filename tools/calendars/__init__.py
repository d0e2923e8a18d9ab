"""Calendars over CalDAV. Only `account` and `times` load without the `calendar` extra."""
