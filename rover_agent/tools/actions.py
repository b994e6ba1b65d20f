"""An action is one function. Its name, docstring and parameters are what the model is shown."""

import copy
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, get_type_hints, overload

from pydantic import create_model

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence
from rover_agent.tools import wording
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.memory_view import MemoryView, has_searched
from rover_agent.tools.parameters import ActionParameter, is_empty, unwrapped

ActionFunction = Callable[..., str | list[Evidence] | Result]

_MOST_CHARACTERS = 20_000


class Action:
    """One thing that a tool can do. The `action` decorator makes it."""

    def __init__(
        self, function: ActionFunction, *, read_only: bool, destructive: bool, grounds: bool
    ) -> None:
        _check_function(function)
        self.name = function.__name__
        self.description = " ".join(str(function.__doc__).split())
        self.read_only = read_only
        self.destructive = destructive
        self.grounds = grounds
        if read_only and destructive:
            raise RoverError(f"The action {self.name} is read-only or destructive, but not both.")

        hints = get_type_hints(function, include_extras=True)
        first, *rest = inspect.signature(function).parameters.values()
        self.parameters = {
            declared.name: ActionParameter.of(self.name, declared, hints.get(declared.name))
            for declared in rest
        }
        fields: dict[str, Any] = {
            name: (parameter.annotation, None) for name, parameter in self.parameters.items()
        }
        self._validator = create_model(self.name, **fields)
        self._function = function
        # The package's own actions take the whole call. Any other gets the memory's public face.
        receiver = hints.get(first.name)
        self._takes_call = inspect.isclass(receiver) and issubclass(receiver, ToolCall)
        is_argument = unwrapped(receiver)[0] in (str, int, float, bool)
        if is_argument or first.default is not first.empty:
            raise RoverError(f"The action {self.name} needs a first parameter, the memory.")

    def __repr__(self) -> str:
        return f"<action {self.name}>"

    def __call__(self, *arguments: Any, **keywords: Any) -> str | list[Evidence] | Result:
        """Call the function itself, as a unit test does."""
        return self._function(*arguments, **keywords)

    def without(self, names: Collection[str]) -> "Action":
        """A copy that does not offer these optional parameters."""
        reduced = copy.copy(self)
        reduced.parameters = {
            name: parameter for name, parameter in self.parameters.items() if name not in names
        }
        return reduced

    def run(self, call: ToolCall, values: Mapping[str, object]) -> Result:
        """Call the function with those of the tool's `values` that it takes."""
        arguments = self._arguments(values)
        receiver = call if self._takes_call else MemoryView(call.session, call.progress)
        returned = self._function(receiver, **arguments)
        if isinstance(returned, tuple) and self._takes_call:
            return returned
        if isinstance(returned, str):
            return _shortened(returned), {}
        if self.grounds and isinstance(returned, list) and _is_evidence(returned):
            searched = not isinstance(receiver, MemoryView) or has_searched(receiver)
            return self._grounded(call, arguments, returned, searched)
        raise RoverError(
            f"The action {self.name} returned the type {type(returned).__name__}. It must return "
            "text, or a list of Evidence if it is declared with grounds=True."
        )

    def _arguments(self, values: Mapping[str, object]) -> dict[str, object]:
        given = {}
        for name, parameter in self.parameters.items():
            if not is_empty(values[name]):
                given[name] = values[name]
            elif parameter.is_required:
                raise RoverError(f"The action {self.name} needs `{name}`. Give it.")
        # This action's limits may be narrower than those of the argument that it shares.
        checked = self._validator(**given)
        return {name: getattr(checked, name) for name in given}

    def _grounded(
        self, call: ToolCall, arguments: Mapping[str, object], hits: list[Evidence], searched: bool
    ) -> Result:
        words = [value for value in arguments.values() if isinstance(value, str)]
        question = " ".join([self.name, *words])
        distinct = {hit.id: hit for hit in hits}
        entries, artifact = call.record(question, list(distinct.values()), searched=searched)
        if not entries:
            return f"Not seen: {self.name} found nothing.", {}
        shown = [entry.evidence for entry in entries[: wording.MOST_LINES]]
        phrasing = call.wording(shown, with_colours=searched)
        text = phrasing.found(entries, None, searched=searched)
        return wording.bounded(text.split("\n")), artifact


def _shortened(text: str) -> str:
    """So that one action cannot fill the model's context."""
    left_out = len(text) - _MOST_CHARACTERS
    return (
        text if left_out <= 0 else f"{text[:_MOST_CHARACTERS]}... and {left_out} more characters."
    )


def _is_evidence(items: list[Evidence]) -> bool:
    return all(isinstance(item, Evidence) for item in items)


def _check_function(function: ActionFunction) -> None:
    if not inspect.isfunction(function) or inspect.iscoroutinefunction(function):
        raise RoverError(f"An action is a plain function, made with `def`; got {function!r}.")
    if not (function.__doc__ or "").strip():
        raise RoverError(f"The action {function.__name__} needs a docstring: the model reads it.")
    if not inspect.signature(function).parameters:
        raise RoverError(f"The action {function.__name__} needs a first parameter, the memory.")


@overload
def action(function: ActionFunction, /) -> Action: ...


@overload
def action(
    *, read_only: bool = False, destructive: bool = False, grounds: bool = False
) -> Callable[[ActionFunction], Action]: ...


def action(
    function: ActionFunction | None = None,
    /,
    *,
    read_only: bool = False,
    destructive: bool = False,
    grounds: bool = False,
) -> Action | Callable[[ActionFunction], Action]:
    """Make a function an action, which a tool offers when it is listed in `actions=[...]`.

    The function takes a `MemoryView`, and then typed arguments that the model gives. It returns
    text. With `grounds` it may return a list of `Evidence`, which joins the working space and is
    drawn for the model. `read_only` and `destructive` are told to MCP clients, and `RoverTool`
    offers a destructive action only with `allow_forget`.
    """

    def decorate(function: ActionFunction) -> Action:
        return Action(function, read_only=read_only, destructive=destructive, grounds=grounds)

    return decorate if function is None else decorate(function)
