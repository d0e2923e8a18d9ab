"""The `signoff` command, and the only place that wires the parts up."""

import sys

# httpx loads its own command line, with rich and pygments, unless that import fails.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
