"""The `signoff` command: options in, text out. `bot.runtime` builds what it needs."""

import sys

# httpx loads its own command line, with rich and pygments, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
