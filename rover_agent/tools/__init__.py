"""The memory as a LangChain tool, a middleware and a retriever."""
