"""A question to an answer: computed from evidence where it can be, and generated otherwise."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from langchain_core.language_models import BaseChatModel

from rover_agent.answering.chat import ask_chat_model
from rover_agent.answering.chat_plans import plan_by_model
from rover_agent.answering.citations import checked_answer
from rover_agent.answering.computed import compute
from rover_agent.answering.context import MAX_EVIDENCE, RetrievedContext, retrieve, things_in
from rover_agent.answering.inquiry import Inquiry
from rover_agent.answering.lookup import Lookup, Outcome
from rover_agent.answering.plans import Plan
from rover_agent.answering.rules import needs_computing, plan_for
from rover_agent.answering.wording import not_seen
from rover_agent.errors import RoverError
from rover_agent.evidence import Answer
from rover_agent.media.access import real_path
from rover_agent.media.sources import ImageLike
from rover_agent.memory import Grounding, Session, VisualMemory, session_of

if TYPE_CHECKING:
    from rover_agent.answering.local import LocalReply

_NOT_UNDERSTOOD = (
    "Unsure: this question needs a list, a count or a comparison, and its wording was not "
    'understood. Ask it more simply, as in "How many cups are there?", "Which photos have no '
    'cup?" or "What changed between a.jpg and b.jpg?", or give a chat model as `model`.'
)


@dataclass(frozen=True)
class Answerer:
    """Answers questions from one memory. `model` and `plugin` are as `ask` takes them."""

    session: Session
    model: BaseChatModel | str | None = None
    plugin: str | os.PathLike[str] | None = None
    # Kept for drawing attention and counting tokens.
    local_replies: list["LocalReply"] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.model is not None and self.plugin is not None:
            raise RoverError(
                "A plug-in brings the model it was trained with. Give only one of them."
            )
        if not isinstance(self.model, BaseChatModel | str | None):
            raise RoverError(
                "`model` is a LangChain chat model, or a local model's hub name or folder; "
                f"got {type(self.model).__name__}."
            )

    def answer(
        self, inquiry: Inquiry, earlier: Sequence[Grounding] = (), closely: bool = False
    ) -> Answer:
        """Answer `inquiry`. `earlier` is what the conversation has grounded so far.

        `closely` first examines the most promising photos again, as it does for `find`.
        """
        plan = self._plan(inquiry)
        lookup = Lookup(self.session, inquiry.filters, closely)
        if plan.form != "open":
            computed = compute(plan, lookup)
            # A model that the user chose may still make out what the reader has not.
            has_model = self.model is not None or self.plugin is not None
            if plan.form != "reading" or computed.evidence or not has_model:
                return computed
            plan = Plan("open")
        is_plain_local = self.plugin is None and not isinstance(self.model, BaseChatModel)
        if is_plain_local and needs_computing(inquiry.question):
            return Answer(text=_NOT_UNDERSTOOD, kind="computed")
        things = things_in(self.session, inquiry.question, plan.things)
        lookup = lookup.having_looked_for(list(things.values()), enough=MAX_EVIDENCE)
        context = retrieve(lookup, inquiry.question, plan.things, earlier)
        if context.unseen and not context.entries:
            outcomes = [lookup.some(thing) for thing in context.unseen.values()]
            if not any(outcome.hits for outcome in outcomes):
                is_settled = all(outcome.is_settled for outcome in outcomes)
                return not_seen(" or ".join(context.unseen), None, outcomes, sure=is_settled)
            # A second look has found what the first search did not.
            context = retrieve(lookup, inquiry.question, plan.things, earlier)
        return self.generate(context)

    def _plan(self, inquiry: Inquiry) -> Plan:
        plan = plan_for(inquiry.question, self.session.description)
        if plan is None and isinstance(self.model, BaseChatModel):
            plan = plan_by_model(self.model, self.session, inquiry)
        named = len(inquiry.filters.sources or ())
        if plan is None or not all(1 <= number <= named for number in plan.images):
            return Plan("open")
        return plan

    def generate(self, context: RetrievedContext) -> Answer:
        """Ask the model about `context`, and return its reply with the citations checked."""
        if not context.entries:
            return _nothing_found(context)
        if isinstance(self.model, BaseChatModel):
            text, routed = ask_chat_model(self.model, self.session, context)
        else:
            reply = self._ask_local_model(context)
            self.local_replies.append(reply)
            text = reply.text
            context = context.with_hits(self.session, reply.supplied)
            given = {hit.id for hit in reply.routed}
            further = {hit.id: hit for _, hit in reply.supplied if hit.id not in given}
            routed = [*reply.routed, *further.values()]
        if not text.strip():
            raise RoverError("The model gave an empty reply. Ask again, or use another model.")
        return checked_answer(text, context, routed, self.session)

    def _ask_local_model(self, context: RetrievedContext) -> "LocalReply":
        # These import torch, which other answers do not need.
        from rover_agent.answering.local import LocalAnswering
        from rover_agent.routing.local_models import open_model

        name = self.model if isinstance(self.model, str) else None
        plugin = None if self.plugin is None else real_path(self.plugin)
        model = open_model(name, plugin, self.session.perceiver.device)
        return LocalAnswering(model, self.session, context).reply()


def _nothing_found(context: RetrievedContext) -> Answer:
    if context.unseen:
        outcomes = [
            Outcome(
                thing,
                [],
                [],
                is_settled=False,
                unexamined=context.unexamined,
                sources=context.sources,
            )
            for thing in context.unseen.values()
        ]
        return not_seen(" or ".join(context.unseen), None, outcomes, sure=False)
    text = "The question names nothing to look for. Name an object, or one to four images."
    return Answer(text=text, kind="computed")


def ask(
    memory: VisualMemory,
    question: str,
    *,
    source: ImageLike | Iterable[ImageLike] | None = None,
    model: BaseChatModel | str | None = None,
    plugin: str | os.PathLike[str] | None = None,
    closely: bool = False,
) -> Answer:
    """Return a cited `Answer` from the whole memory, or from the remembered images in `source`.

    `model` is a multimodal chat model, or a local model's hub name or folder. `plugin` is a folder
    written by `rover-agent train`. Neither is loaded for an answer that can be computed, but a
    chat model reads a question that the English rules do not understand. `closely` first examines
    the most promising photos again, which takes seconds for each, once.
    """
    if not isinstance(memory, VisualMemory):
        raise RoverError(f"`ask` takes an open VisualMemory; got {type(memory).__name__}.")
    session = session_of(memory)
    answerer = Answerer(session, model, plugin)
    return answerer.answer(Inquiry.of(session, question, source), closely=closely)
