# yaml-language-server: $schema=policy.schema.json
# For Claude Code or Codex behind `signoff hook`: reading and editing inside the project run, the
# listed commands run, and the rest asks.
# `signoff policy add-coder` adds this to your policy. It also serves as a whole policy.

roles:
  admin: []  # Telegram user ids. While this is empty, `signoff run` prints a pairing link.

default: deny  # The assistant gets no tools from this file.

agents:
  coder: {for: 1}  # The Telegram id of the person who gets its cards.

tools:
  # These rules judge what the agent asks for. They are no sandbox.
  # The hook adds `paths`: all that a call touches, relative to the project if it lies inside.
  coder__*: {action: ask}  # The web, MCP tools, subagents, and whatever the client adds next.

  coder__read:
    action: ask
    read_only: true
    rules:
      - &coder-inside
        when: {paths: {path_under: [.]}}
        action: allow
      - &coder-secrets
        when:
          paths:
            exists: true
            regex: &coder-secret-names |
              (?xi) (.*[/\s'"])? (
                  \.env[^/]* | [^/]*\.(env|pem|key|p12|pfx|jks|tfvars|tfstate(\.backup)?)
                | \.(git|claude|codex|ssh|aws|gnupg|kube|docker) | \.mcp\.json | \.dev\.vars
                | \.(netrc|npmrc|pypirc|pgpass|git-credentials) | id_(rsa|ecdsa|ed25519)
                | \.?(secrets?|credentials)(\.(json|ya?ml|toml|txt))?
              ) ([/\s'"].*)?
        action: ask
        reason: it may hold secrets

  coder__glob:
    action: ask
    read_only: true
    rules:
      - *coder-inside
      - *coder-secrets
      - when: {pattern: {regex: '(.*[{,])?[/~].*|.*\.\..*'}}
        action: ask
        reason: the pattern may lead out of the project

  # Searching a folder reads every file in it that git doesn't ignore. Keep secrets in .gitignore.
  coder__grep:
    action: ask
    read_only: true
    rules:
      - *coder-inside
      - *coder-secrets
      - when: {glob: {exists: true, regex: *coder-secret-names}}
        action: ask
        reason: it may hold secrets
      - when: {glob: {exists: true}}
        unless:
          glob:
            regex: |
              (?x) ([\w*][\w*-]*/)* \*\.\{?
              ((c|cpp|cs|css|go|h|html|java|js|jsx|kt|md|php|py|rb|rs|sql|swift|ts|tsx|vue) (,|\}|$))+
        action: ask
        reason: this glob may reach files that git ignores

  coder__edit: &coder-edits
    action: ask
    irreversible: false  # Git can take back an edit, but only of what you have committed.
    rules:
      - <<: *coder-inside
        despite_untrusted: true
      - *coder-secrets
      # Any name that begins with a dot, so .git, .claude, .codex, .mcp.json and .github too.
      - when:
          paths:
            exists: true
            regex: |
              (?xi) (.*/)? (
                  \.[^/]+ | HEAD | (CLAUDE|AGENTS)(\.\w+)?\.md | policy\.yaml | mcp\.json
                | Jenkinsfile[^/]* | (azure|bitbucket)-pipelines[^/]* | custom_tools
                | (appveyor|buildspec|cloudbuild|lefthook)[^/]*\.(ya?ml|json|toml)
                | (GNU)?Makefile | justfile | package\.json | node_modules | venv
              ) (/.*)?
        action: ask
        reason: it can run code later, or change what the agent may do
  coder__write: *coder-edits
  coder__multiedit: *coder-edits
  coder__notebookedit: *coder-edits
  coder__apply_patch: *coder-edits

  # A test runner runs code that the agent has edited, with all of your rights. So an agent that
  # means harm can do anything through it. Take the runners out, or keep the agent in a container.
  # Paths in a command are judged as written. A link can lead out of the project, and so can the
  # folder that the shell is in, which Codex doesn't tell the hook. Git shows all that is committed.
  coder__bash:
    action: ask
    rules:
      - when:
          command:
            runs:
              [pwd, ls, cat, head, tail, wc, rg, git status, git diff, git log, git show,
               pytest, python -m pytest, npm test, cargo test, go test]
            # Each word is a listed flag, a relative path with no hidden part, or a quoted phrase.
            # Flags are listed since some write or run things, as `git diff --output` and `rg --pre`
            # do. A flag that you add must be harmless for every command above.
            regex: |
              (?x) \w+ (\x20+ (
                  && | \|\| | ; | \| | -- | -[0-9]+ | -[ahilnqsvx]+ | -m\x20pytest | -k
                | --(cached|staged|stat|short|oneline|name-only|porcelain|files|tb=\w+)
                | \. | \./\.\.\. | (\./)? \w[\w.+-]* (/\w[\w.+-]*)* /? (::\w+)*
                | '\w[\w\x20.,|-]*' | "\w[\w\x20.,|-]*"
              ))*
        action: allow
        despite_untrusted: true
      # This is how Codex reads a part of a file.
      - when:
          command:
            runs: [sed -n]
            regex: sed -n '?[0-9]+,[0-9]+p'? \w[\w.+-]*(/\w[\w.+-]*)*
        action: allow
        despite_untrusted: true
      - when: {command: {regex: *coder-secret-names}}
        action: ask
        reason: it may touch secrets
      - when: {dangerouslyDisableSandbox: {exists: true, equals: true}}
        action: ask
        reason: it would leave the client's sandbox

  # The client's own notes and questions.
  coder__todowrite: &coder-notes {action: allow, read_only: true}
  coder__taskcreate: *coder-notes
  coder__taskupdate: *coder-notes
  coder__tasklist: *coder-notes
  coder__taskget: *coder-notes
  coder__update_plan: *coder-notes
  coder__toolsearch: *coder-notes
  coder__askuserquestion: *coder-notes

tests:
  - {tool: coder__read, args: {paths: [src/app.py]}, expect: allow}
  - {tool: coder__read, args: {paths: [.env]}, expect: ask}
  - {tool: coder__read, args: {paths: [terraform.tfstate.backup]}, expect: ask}
  - {tool: coder__read, args: {paths: [/etc/hosts]}, expect: ask}
  - {tool: coder__glob, args: {pattern: "*.py", paths: [src]}, expect: allow}
  - {tool: coder__glob, args: {pattern: "*", paths: [.ssh]}, expect: ask}
  - {tool: coder__grep, args: {glob: "src/*.py", paths: [.]}, expect: allow}
  - {tool: coder__grep, args: {glob: "secrets/*.py", paths: [.]}, expect: ask}
  - {tool: coder__edit, args: {paths: [src/app.py]}, expect: allow}
  - {tool: coder__write, args: {paths: [.claude/settings.json]}, expect: ask}
  - {tool: coder__apply_patch, args: {paths: [src/app.py, .git/config]}, expect: ask}
  - {tool: coder__bash, args: {command: git status --short && git diff src}, expect: allow}
  - {tool: coder__bash, args: {command: git diff --output=notes.txt}, expect: ask}
  - {tool: coder__bash, args: {command: cat ../notes.txt}, expect: ask}
  - {tool: coder__bash, args: {command: git push}, expect: ask}
  - {tool: coder__webfetch, args: {url: "https://example.com"}, expect: ask}
