"""Images attached to a chat go into the memory, and their messages keep only handles."""

from langchain_core.messages import BaseMessage, HumanMessage

from rover_agent.errors import BadImage
from rover_agent.media.sources import is_image_block, one_source
from rover_agent.memory import Session, StoredObject
from rover_agent.tools.wording import quoted

# Keys of a message's metadata: its images' names, and by name, the id of each one's scene.
ATTACHED = "rover_attached"
_SCENES = "rover_scenes"


def has_images(message: BaseMessage) -> bool:
    """Whether the message still holds pixels."""
    return any(is_image_block(block) for block in message.content)


def with_handles(message: HumanMessage, session: Session) -> HumanMessage:
    """The same message, so that it replaces the one in the state, with handles for pixels."""
    content = []
    names = []
    for block in message.content:
        if is_image_block(block):
            try:
                source = one_source(block, session.access)
                session.remember_photo(source)
                names.append(source.name)
                note = f"[Attached image, remembered as {quoted(source.name)}]"
            except BadImage as fault:
                note = f"[An attached image could not be read: {quoted(str(fault))}]"
            block = {"type": "text", "text": note}
        content.append(block)
    scenes = {}
    for name in names:
        scene = session.scene(name)
        if scene is not None:
            scenes[name] = scene.id
    metadata = {**message.response_metadata, ATTACHED: names, _SCENES: scenes}
    return message.model_copy(update={"content": content, "response_metadata": metadata})


def attached_scene(message: BaseMessage, name: str, session: Session) -> StoredObject | None:
    """The image as it was attached. An id outlasts a move, and never leads to other pixels."""
    scene_id = message.response_metadata.get(_SCENES, {}).get(name)
    if scene_id is None:  # a stored thread may hold names alone
        return session.scene(name)
    return session.objects([scene_id]).get(scene_id)
