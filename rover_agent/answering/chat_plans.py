"""Plans that a chat model makes, for questions in any wording and any language."""

from typing import Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import BaseModel, Field

from rover_agent.answering.inquiry import Inquiry
from rover_agent.answering.plans import Plan
from rover_agent.errors import RoverError
from rover_agent.language.arguments import PICKS, RELATIONS
from rover_agent.language.structure import Description
from rover_agent.memory import Session

_INSTRUCTIONS = """\
Turn a question about remembered photos and videos into a search plan. Do not answer it. The \
question may be in any language; write the plan in English. Leave no condition out: one that fits \
no other field goes into the attributes of its thing. The forms are:
exists: whether the things were seen, or whether a thing has some attribute or relation
count: how many of the things there are
count_distinct: how many different ones, so that an object in several photos counts once
where: where the things were seen
colour: what colour one thing is
reading: what is printed on one thing, or with no thing anywhere
exists_together, every_image, count_images, which_images: whether any, whether all, how many, or \
which images show the things and none of `without`. With neither, they are about all images
more, fewer: whether there are more, or fewer, of the first thing than of the second; or of one \
thing in the first of two images than in the second
most, fewest: with one thing, which image has the most or fewest; with several, which thing
contents, count_contents, commonest: which objects there are, how many, or which is commonest
changes: what differs between two photos, or whether the things do
open: anything else, such as actions, reasons, or questions about "it". Give the things \
that must be looked at, the subject first.\
"""


def _any_medium() -> Literal["any"]:
    return "any"


# Defaults come from factories, which leave no "default" in the schema for a provider to refuse.
class PlannedThing(BaseModel):
    """One thing that the question speaks of."""

    name: str = Field(description='A singular noun, such as "mug".')
    attributes: list[str] = Field(
        default_factory=list, description='Such as "red", "not open" or "wearing a hat".'
    )
    relation: str = Field(default_factory=str, description=f"Empty, or: {', '.join(RELATIONS)}.")
    other: str = Field(default_factory=str, description="The thing that the relation is to.")
    text: str = Field(default_factory=str, description="Empty, or what is printed on it, verbatim.")
    pick: str = Field(default_factory=str, description=f"Empty, or: {', '.join(PICKS)}.")


class SearchPlan(BaseModel):
    """What to look up to answer the question."""

    form: Literal[
        "exists",
        "count",
        "count_distinct",
        "where",
        "colour",
        "reading",
        "exists_together",
        "every_image",
        "count_images",
        "which_images",
        "more",
        "fewer",
        "most",
        "fewest",
        "contents",
        "count_contents",
        "commonest",
        "changes",
        "open",
    ]
    things: list[PlannedThing] = Field(default_factory=list)
    either: bool = Field(default_factory=bool, description="Whether one of the things is enough.")
    without: list[PlannedThing] = Field(
        default_factory=list, description="What an image must not show."
    )
    images: list[int] = Field(
        default_factory=list, description='The numbers in "image 1" and so on, the earlier first.'
    )
    medium: Literal["any", "photo", "video"] = Field(
        default_factory=_any_medium, description="Whether only photos or only videos are meant."
    )


def plan_by_model(model: BaseChatModel, session: Session, inquiry: Inquiry) -> Plan | None:
    """Return the plan that `model` makes, or None if it makes none that can be carried out."""
    messages = [SystemMessage(_INSTRUCTIONS), HumanMessage(inquiry.question)]
    try:
        reply = model.with_structured_output(SearchPlan).invoke(messages, {"tags": ["nostream"]})
        planned = SearchPlan.model_validate(reply)
    # Each provider raises its own types. A lasting fault is reported by the open answer's call.
    except Exception:  # noqa: BLE001
        return None
    try:
        plan = Plan(
            planned.form,
            tuple(_described(session, thing) for thing in planned.things),
            planned.either,
            tuple(_described(session, thing) for thing in planned.without),
            tuple(dict.fromkeys(planned.images)),
            None if planned.medium == "any" else planned.medium,
        )
    except RoverError:
        return None
    if plan.form == "exists" and any(map(_is_ambiguous, plan.things)):
        return Plan("open", tuple(Description(thing.thing) for thing in plan.things))
    return plan if plan.is_coherent else None


def _described(session: Session, thing: PlannedThing) -> Description:
    return session.description(
        thing.name,
        thing.attributes,
        thing.relation,
        thing.other,
        thing.pick,
        says=thing.text or None,
    )


def _is_ambiguous(thing: Description) -> bool:
    """A search picks among the red cups, but "Is the left cup red?" picks among all cups."""
    return thing.pick is not None and bool(thing.attributes or thing.relations)
