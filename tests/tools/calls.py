from langchain_core.utils.function_calling import convert_to_openai_tool


def parameters_of(tool, strict=None):
    return convert_to_openai_tool(tool, strict=strict)["function"]["parameters"]


def call(tool, thread=None, call_id="call", **request):
    tool_call = {"type": "tool_call", "name": tool.name, "id": call_id, "args": request}
    return tool.invoke(tool_call, {"configurable": {"thread_id": thread}})
