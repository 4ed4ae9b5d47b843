"""How the services that speak OpenAI's protocol differ."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ringtrue.providers.endpoint import Home


@dataclass(frozen=True, slots=True)
class Dialect:
    home: Home
    limit_field: str = "max_tokens"
    neutral: Mapping[str, Any] = field(default_factory=dict)
    """Fields that switch the server's own habits off. One that it does not know is left out."""
    required: Mapping[str, Any] = field(default_factory=dict)
    takes_stop: bool = True
    takes_seed: bool = True
    scores: bool = False
    """Has vLLM's /tokenize, and echoes the log-probabilities of a prompt."""
    tempers_logprobs: bool = False
    """Log-probabilities are taken after temperature."""
    truncates_at: int | None = None
    """Cuts a long prompt without saying so, by default at this many tokens."""


_NO_CUTS = {"top_k": -1, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.0}

TRANSFORMERS_SAMPLING = {"generation_config": '{"do_sample": true, "top_k": 0, "top_p": 1.0}'}
"""Without this, `transformers serve` is greedy at any temperature for most models."""

DIALECTS = {
    "openai": Dialect(
        Home("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", hosted=True),
        limit_field="max_completion_tokens",
        # Current models take a temperature and give log-probabilities only without reasoning.
        neutral={"reasoning_effort": "none"},
        takes_stop=False,
    ),
    "vllm": Dialect(
        Home("http://localhost:8000/v1", "VLLM_API_KEY", concurrency=64),
        neutral=_NO_CUTS,
        scores=True,
    ),
    "sglang": Dialect(
        Home("http://localhost:30000/v1", "SGLANG_API_KEY", concurrency=64),
        neutral=_NO_CUTS,
        tempers_logprobs=True,
    ),
    "llamacpp": Dialect(
        Home("http://localhost:8080/v1", "LLAMA_API_KEY", concurrency=4),
        neutral={"top_k": 0, "top_p": 1.0, "min_p": 0.0, "repeat_penalty": 1.0},
    ),
    "ollama": Dialect(
        Home("http://localhost:11434/v1", "OLLAMA_API_KEY", concurrency=4),
        neutral={"top_p": 1.0},
        truncates_at=4096,
    ),
    "openrouter": Dialect(
        Home("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", hosted=True),
        # Without the transforms field, it cuts the middle out of a long prompt.
        required={"provider": {"require_parameters": True}, "transforms": []},
        # Each field that is sent rules out the upstreams that lack it.
        takes_stop=False,
        takes_seed=False,
    ),
}
