# For a team. Members ask, and an admin approves.
roles:
  admin: []  # Telegram user ids. While this is empty, `signoff run` prints a pairing link.
  member: []

default: ask  # for every tool that isn't listed, your own included

approval:
  approvers: [admin]
  timeout: 24h

tools:
  calculate: {action: allow}
  current_time: {action: allow}
  get_weather: {action: allow}
  list_files: {action: allow}
  read_file: {action: allow}
  write_file: {irreversible: true}
  delete_file: {irreversible: true}
