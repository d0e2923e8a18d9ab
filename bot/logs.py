"""Logging, with secrets taken out of every line."""

import logging

from bot.text import without_controls
from tools.redaction import redact


class SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_controls(redact(super().format(record)))


def configure_logging(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for ours in ("bot", "tools"):
        logging.getLogger(ours).setLevel(level)
