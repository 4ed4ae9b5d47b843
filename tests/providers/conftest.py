import os

import pytest

from ringtrue.providers import retries

_SERVICES = ("OPENAI", "ANTHROPIC", "OPENROUTER", "VLLM", "SGLANG", "LLAMA", "OLLAMA", "LANGSMITH")


@pytest.fixture(autouse=True)
def quick_and_keyless(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(retries, "LONGEST_WAIT", 0.01)
    for name in [name for name in os.environ if name.startswith(_SERVICES)]:
        monkeypatch.delenv(name)
