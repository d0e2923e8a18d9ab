"""Builds the parts once, and keeps them going: lanes, timers, the cluster and the HTTP server."""
