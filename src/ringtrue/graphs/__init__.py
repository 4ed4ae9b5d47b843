"""The loops, as LangGraph graphs."""
