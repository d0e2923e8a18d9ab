"""An agent on openai-agents, which gives up on a call after 5 s and then sends it again."""

import asyncio
import os

from agents import Agent, Runner, set_default_openai_api
from agents.mcp import MCPServerStreamableHttp


async def main():
    set_default_openai_api("chat_completions")
    headers = {"Authorization": f"Bearer {os.environ['SIGNOFF_AGENT_TOKEN']}"}
    address = {"url": f"{os.environ['SIGNOFF_GATEWAY_URL']}/mcp", "headers": headers}
    async with MCPServerStreamableHttp(address, max_retry_attempts=2) as server:
        await Runner.run(Agent(name="payer", model="toy", mcp_servers=[server]), "go")


asyncio.run(main())
