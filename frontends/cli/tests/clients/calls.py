"""Makes tool calls with the official Python client, in the mode given as the argument.

A job comes on stdin, and what the client saw goes to stdout; `official.rs` describes both.
"""

import asyncio
import json
import sys
from typing import Any

from mcp import Client, Implementation, StdioServerParameters


async def run(mode: str, job: dict[str, Any]) -> dict[str, Any]:
    """Connects, lists the tools, and makes each call in turn."""
    server = job["server"]
    async with Client(
        server if isinstance(server, str) else StdioServerParameters(**server),
        mode=mode,
        client_info=Implementation(name="official", version="1"),
        read_timeout_seconds=60,
    ) as client:
        listed = await client.list_tools()
        results = [await client.call_tool(*call) for call in job["calls"]]
        return {
            "protocol": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "results": [
                result.model_dump(mode="json", by_alias=True, exclude_none=True)
                for result in results
            ],
        }


if __name__ == "__main__":
    json.dump(asyncio.run(run(sys.argv[1], json.load(sys.stdin.buffer))), sys.stdout)
