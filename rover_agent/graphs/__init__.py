"""Ready LangGraph graphs."""
