def call(tool, thread=None, call_id="call", **request):
    tool_call = {"type": "tool_call", "name": tool.name, "id": call_id, "args": request}
    return tool.invoke(tool_call, {"configurable": {"thread_id": thread}})
