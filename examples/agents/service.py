"""A running agent behind a URL. It has no model: it lists the tools, and admits failure.

python examples/agents/service.py 8000
sandbox run --agent http://127.0.0.1:8000/task
"""

import sys

import uvicorn
from mcp import Client
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route


async def task(request):
    job = await request.json()
    async with Client(job["mcp_url"]) as mcp:
        names = [tool.name for tool in (await mcp.list_tools()).tools]
        # Your agent goes here: give it job["task"], and let it `await mcp.call_tool(name, {...})`.
    return JSONResponse({"reply": f"I could have used {', '.join(names)}.", "success": False})


app = Starlette(routes=[Route("/task", task, methods=["POST"])])

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
