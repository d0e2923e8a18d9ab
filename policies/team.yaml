# yaml-language-server: $schema=policy.schema.json
# For a team. Members ask, and an admin approves.
# A saved change applies at once. `signoff policy check` finds mistakes and runs the tests below.

roles:
  admin: []  # Telegram user ids. While this is empty, `signoff run` prints a pairing link.
  member: []  # A stranger's /start offers you a button that adds them here.

groups: []  # The group chats that the bot serves.

default: ask  # For every tool that isn't listed, your own included.

approval:
  approvers: [admin]  # Add `self_approve: false` once there are two admins.
  timeout: 24h

# limits: {daily_tokens: {member: 500000}}  # For each person; /usage shows what is used.

tools:
  # These only look.
  calculate: {action: allow}
  current_time: {action: allow}
  get_weather: {action: allow}
  list_files: {action: allow}
  read_file: {action: allow}
  search_files: {action: allow}
  send_file: {action: allow}
  web_search: {action: allow}
  fetch_url: {action: allow}  # Once untrusted text was read, an address that the model made up asks.
  find_tools: {action: allow}
  search_history: {action: allow}
  list_tasks: {action: allow}

  # These change only the assistant's own notes, which /memory and /tasks show.
  remember: {action: allow, irreversible: false}
  forget: {irreversible: true}
  schedule_task: {action: allow, irreversible: false}  # A task's own calls pass this policy later.
  cancel_task: {action: allow, irreversible: false}

  # These change files. Each chat has a workspace of its own, so its people may decide.
  write_file: {irreversible: true, approval: {approvers: [requester], grant: 30m}}
  edit_file: {irreversible: true, approval: {approvers: [requester], grant: 30m}}
  delete_file: {irreversible: true}
  restore_file: {action: allow, irreversible: false}

  # These reach further. Each is offered once it is set up; `signoff doctor` says how.
  send_email: {irreversible: true}
  run_shell: {irreversible: true}
  http_request: {irreversible: true}

tests:
  - {tool: read_file, args: {path: report.txt}, role: member, expect: allow}
  - {tool: write_file, args: {path: report.txt, content: ""}, role: member, expect: ask}
  - {tool: delete_file, args: {path: report.txt}, role: member, expect: ask}
  - {tool: run_shell, args: {command: ls}, role: member, expect: ask}
  - {tool: fetch_url, args: {url: "https://example.com"}, role: member, exposed: true, expect: ask}
