"""The `signoff` command, and the only place that wires the parts up."""
