"""Looking back over recorded calls: reports, replays and suggestions. Nothing here runs one."""
