"""An extension with a hook, a flag, a tool and a command: it keeps write and edit off some files."""

import fnmatch
import json
import os
import pathlib
import sys

PROTECTED = os.environ.get("FLAG_PROTECT", "*.lock")
LOG = pathlib.Path.home() / "refusals"  # the home outlasts the process


def refusals(_):
    return LOG.read_text() if LOG.exists() else "Nothing was refused."


def on_tool_call(event):
    path = str(event["arguments"].get("path", ""))
    if event["name"] not in ("write", "edit") or not fnmatch.fnmatch(os.path.basename(path), PROTECTED):
        return "{}"
    with LOG.open("a") as log:
        print(event["name"], path, file=log)
    return json.dumps({"block": True, "reason": f"{path} is protected"})


def on_command(event):
    return json.dumps({"text": "Tell me in a sentence what these refusals have in common:\n" + refusals(event)})


TOOLS = {
    "refusals": (refusals, "List the file changes that the guardrail has refused."),
    "hook.tool_call": (on_tool_call, ""),
    "hook.command": (on_command, ""),
}


def answer(method, params):
    """The three requests of MCP that an extension gets. An MCP library does this part for you."""
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}},
                "serverInfo": {"name": "guardrail", "version": "1"}}
    if method == "tools/list":
        return {"tools": [{"name": name, "description": description, "inputSchema": {"type": "object", "properties": {}}}
                          for name, (_, description) in TOOLS.items()]}
    if method == "tools/call":
        run, _ = TOOLS[params["name"]]
        return {"content": [{"type": "text", "text": run(params.get("arguments", {}))}]}
    return {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:  # a notification takes no answer
        result = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
