# For one person. The assistant looks freely, and asks before it changes anything.
roles:
  admin: []  # Telegram user ids. While this is empty, `signoff run` prints a pairing link.

default: ask  # for every tool that isn't listed, your own included

approval:
  timeout: 24h

tools:
  calculate: {action: allow}
  current_time: {action: allow}
  get_weather: {action: allow}
  list_files: {action: allow}
  read_file: {action: allow}
  write_file: {irreversible: true}
  delete_file: {irreversible: true}
