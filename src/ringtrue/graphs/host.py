"""What a gated node needs from the user's graph that LangGraph has no public call for."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command
from pydantic import BaseModel


def private(value: Any) -> Any:
    """A deep copy. What cannot be copied, such as a connection, is shared."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):
        if isinstance(value, list):
            return [private(item) for item in value]
        if isinstance(value, dict | BaseModel) or dataclasses.is_dataclass(value):
            fields = value if isinstance(value, dict) else vars(value)
            return changed(value, {name: private(item) for name, item in fields.items()})
        return value


def changed(state: Any, values: Mapping[str, Any]) -> Any:
    """A shallow copy of a dict, dataclass or pydantic state, with `values` in it."""
    if isinstance(state, Mapping):
        return {**state, **values}
    if isinstance(state, BaseModel):
        return state.model_copy(update=values)
    state = copy.copy(state)
    for name, value in values.items():
        object.__setattr__(state, name, value)
    return state


def writes(result: Any) -> list[tuple[str, Any]]:
    """The (key, value) pairs in whatever a node returned."""
    if isinstance(result, list | tuple) and any(isinstance(item, Command) for item in result):
        return [pair for item in result for pair in writes(item)]
    if isinstance(result, list):
        return [("__root__", result)]
    command = result if isinstance(result, Command) else Command(update=result)
    return list(command._update_as_tuples())


def state_after(state: Any, result: Any, config: RunnableConfig) -> Any:
    """The state as the user's reducers would leave it. Nothing of the graph's is changed."""
    read = config.get("configurable", {}).get("__pregel_read")
    channels: Mapping[str, Any] = read.args[1] if read else {}
    values, copies = {}, {}
    for name, value in private(writes(result)):
        values[name] = value
        if name in channels:
            if name not in copies:
                copies[name] = private(channels[name]).copy()
            copies[name].update([value])
            values[name] = copies[name].get()
    return values["__root__"] if "__root__" in values else changed(private(state), values)


def storable(value: Any, config: RunnableConfig) -> bool:
    """Whether the user's checkpointer, if there is one, can keep `value`."""
    if saver := config.get("configurable", {}).get("__pregel_checkpointer"):
        try:
            saver.serde.loads_typed(saver.serde.dumps_typed(value))
        except (TypeError, ValueError):
            return False
    return True


def has_checkpointer(config: RunnableConfig) -> bool:
    return bool(config.get("configurable", {}).get("__pregel_checkpointer"))


def only_to(target: str, config: RunnableConfig) -> Command[Any]:
    """Go to `target` alone. After a plain `Command`, the node's own edges would be followed too."""
    settings = config.get("configurable", {})
    if send := settings.get("__pregel_send"):

        def filtered(pairs: Sequence[tuple[str, Any]]) -> None:
            send([pair for pair in pairs if pair[0] == f"branch:to:{target}"])

        settings["__pregel_send"] = filtered
    return Command(goto=target)


def has_node(name: str, config: RunnableConfig) -> bool:
    read = config.get("configurable", {}).get("__pregel_read")
    return not read or name == "__end__" or f"branch:to:{name}" in read.args[1]
