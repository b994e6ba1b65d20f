"""The actions that one tool offers: their choice, description and dispatch."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rover_agent.errors import RoverError
from rover_agent.tools.actions import Action
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.schema import RESULT_LIMIT, is_word_for_none, request_schema
from rover_agent.tools.wording import enumerated

# In `actions=[...]`, all that the tool offers by default.
DEFAULT_ACTIONS = "*"
# These names came after users could write actions, so an action of theirs may already have one.
# It then keeps the name, and the tool does without its own. Every new name belongs here.
_YIELDING_ACTIONS = frozenset(
    {
        "sources",
        "describe",
        "read",
        "search",
        "lookup",
        "inventory",
        "compare",
        "outline",
        "same",
        "teach",
        "reject",
        "doubts",
        "lessons",
        "undo",
        "zone",
        "events",
        "watch",
        "alerts",
        "unwatch",
        "export",
    }
)
_YIELDING_ARGUMENTS = frozenset(
    {"where", "attributes", "relation", "other", "pick", "closely", "text", "glance"}
    | {"zone", "longer_than"}
)
# These are new only in one action, which a tool may offer without those that always had them.
_YIELDING_IN_ACTION = {"search": frozenset({"query"}), "split": frozenset({"since"})}
# The schema leaves a "none" in these, as a user's action may mean it. Unused, it is a filler.
_MAY_BE_CALLED_NONE = ("attributes", "relation", "other", "pick", "zone")


def chosen_actions(
    wanted: Sequence[str | Action] | None, built_in: Sequence[Action], allow_destructive: bool
) -> list[Action]:
    """The actions that a tool's `actions` setting stands for, the built-in ones first."""
    if wanted is None:
        wanted = [DEFAULT_ACTIONS]
    if isinstance(wanted, str) or not isinstance(wanted, Sequence) or not wanted:
        raise RoverError(f"`actions` is a list of at least one action; got {wanted!r}.")
    built_in = _giving_way(built_in, [item for item in wanted if isinstance(item, Action)])
    known = {action.name: action for action in built_in}
    names = set()
    for item in wanted:
        if isinstance(item, Action):
            if known.setdefault(item.name, item) is not item:
                raise RoverError(f"The tool already has an action {item.name}. Rename yours.")
            names.add(item.name)
        elif item == DEFAULT_ACTIONS:
            names.update(one.name for one in built_in if allow_destructive or not one.destructive)
        elif isinstance(item, str) and item in known:
            names.add(item)
        else:
            raise RoverError(
                f"{item!r} is not an action. The tool has {enumerated(list(known))}, and takes "
                "functions that are decorated with `action`."
            )
    chosen = [action for action in known.values() if action.name in names]
    for action in chosen:
        _check_permitted(action, allow_destructive)
    return chosen


def _giving_way(built_in: Sequence[Action], listed: Sequence[Action]) -> list[Action]:
    """The built-in actions, less the newer names that a user's actions have taken."""
    own = [action for action in listed if action not in built_in]
    taken = {action.name for action in own} & _YIELDING_ACTIONS
    kept = []
    for action in built_in:
        if action.name in taken:
            continue
        yielding = _YIELDING_ARGUMENTS | _YIELDING_IN_ACTION.get(action.name, frozenset())
        shared = yielding.intersection(action.parameters)
        clashing = {name for name in shared if any(_clash(action, one, name) for one in own)}
        if any(action.parameters[name].is_required for name in clashing):
            continue
        kept.append(action.without(clashing) if clashing else action)
    return kept


def _clash(first: Action, second: Action, name: str) -> bool:
    return name in second.parameters and not first.parameters[name].agrees(second.parameters[name])


def _check_permitted(action: Action, allow_destructive: bool) -> None:
    if action.destructive and not allow_destructive:
        raise RoverError(f"The action {action.name} erases, so it needs allow_forget=True.")


class ActionSet:
    """`implied` is the action that a call need not name, if the tool has such a one."""

    def __init__(self, actions: Sequence[Action], implied: Action | None) -> None:
        self.actions = {action.name: action for action in actions}
        self._implied = implied if implied in actions else None
        self.schema = request_schema(actions, self._implied)

    @property
    def _is_unnamed(self) -> bool:
        return "action" not in self.schema.model_fields

    def without_implied_name(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A tool's only action has no place in its schema, but a call may still name it."""
        if self._implied and self._is_unnamed and arguments.get("action") == self._implied.name:
            return {name: value for name, value in arguments.items() if name != "action"}
        return arguments

    def description(self, summary: str) -> str:
        """The tool's `summary` and a line for each action, or the words of an unnamed one."""
        if self._implied is not None and self._is_unnamed:
            return self._implied.description
        lines = [f"{summary} Actions:"]
        for action in self.actions.values():
            lines.append(f"- {action.name}: {_uncapitalised(action.description)}")
        return "\n".join(lines)

    def run(
        self, call: ToolCall, arguments: Mapping[str, object], allow_destructive: bool
    ) -> Result:
        """Perform the action that `arguments` name. Returns the model's text and the artifact."""
        values = self.schema.model_validate(arguments).model_dump()
        if self._implied is not None and self._is_unnamed:
            return self._implied.run(call, values)
        action = self.actions[values.pop("action")]
        _check_permitted(action, allow_destructive)
        self._refuse_unused(action, values)
        text, artifact = action.run(call, values)
        return text, {"action": action.name, "evidence": [], **artifact}

    def _refuse_unused(self, action: Action, values: Mapping[str, object]) -> None:
        complaints = []
        for name, value in values.items():
            # A strict model must send some limit, and an action that lists nothing keeps to any.
            if name in action.parameters or name == RESULT_LIMIT:
                continue
            takers = [other for other in self.actions.values() if name in other.parameters]
            default = takers[0].parameters[name].default
            if not value or value == default:
                continue
            items = value if isinstance(value, list) else [value]
            if name in _MAY_BE_CALLED_NONE and all(map(is_word_for_none, items)):
                continue
            filler = json.dumps(type(value)() if default is None else default)
            complaints.append(
                f"`{name}` works with {enumerated([taker.name for taker in takers])}, "
                f"not with {action.name}. Leave it out, or send {filler}."
            )
        if complaints:
            raise RoverError(" ".join(complaints))


def _uncapitalised(sentence: str) -> str:
    """For use after a colon. A word such as "SKUs" keeps its capitals."""
    first_word = sentence.split()[0]
    return sentence[0].lower() + sentence[1:] if first_word.istitle() else sentence
