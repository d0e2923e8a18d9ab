"""Fresh copies of Claude Code and Codex, each with a scratch home and a scripted model."""

import asyncio
import json
import os
import subprocess

CODEX_CONFIG = """\
model = "toy"
model_provider = "toy"

[model_providers.toy]
name = "toy"
base_url = "{url}/v1"
env_key = "TOY_KEY"
wire_api = "responses"
"""


class CodingAgent:
    def __init__(self, folder, model):
        self.home, self.project, self.model = folder / "home", folder / "project", model
        self.home.mkdir(parents=True)
        self.project.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        self.command = []  # to which a test may add options

    async def run(self, *uses):
        """Have the model make these calls. Returns their results, as the model was given them."""
        self.model.script, self.model.results = uses, []
        options = {"env": self.env, "cwd": self.project, "capture_output": True, "timeout": 90}
        ended = await asyncio.to_thread(
            subprocess.run, self.command, stdin=subprocess.DEVNULL, text=True, **options
        )
        print(ended.stdout, ended.stderr)
        assert ended.returncode == 0 and len(self.model.results) == len(uses)
        return self.model.results


class ClaudeCode(CodingAgent):
    name = "claude"

    def __init__(self, clients, folder, model, url):
        super().__init__(folder, model)
        [program] = clients.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude")
        self.command = [program, "-p", "go"]
        self.env |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",
        }
        self.settings = self.home / ".claude" / "settings.json"
        self.settings.parent.mkdir()
        self.settings.write_text(json.dumps({"permissions": {"defaultMode": "default"}}))


class Codex(CodingAgent):
    name = "codex"

    def __init__(self, clients, folder, model, url):
        super().__init__(folder, model)
        [program] = clients.glob("node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
        self.command = [program, "exec", "--skip-git-repo-check", "-s", "danger-full-access"]
        self.command += ["--dangerously-bypass-hook-trust", "go"]
        self.env["TOY_KEY"] = "dummy"
        self.config = self.home / ".codex" / "config.toml"
        self.config.parent.mkdir()
        self.config.write_text(CODEX_CONFIG.format(url=url))
