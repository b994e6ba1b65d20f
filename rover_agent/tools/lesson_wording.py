"""How lessons are put into words, for a model, a terminal and a graph's reader alike."""

from collections.abc import Callable

from rover_agent.evidence import HeldOut, Lesson
from rover_agent.tools.wording import counted, listed, quoted

# From a source's name to what the reader is shown.
ShownAs = Callable[[str], str]


def lesson_line(lesson: Lesson, path: ShownAs) -> str:
    """What one lesson says, in a sentence."""
    name = quoted(lesson.name)
    pictures = listed(lesson.sources, path)
    if lesson.evidence is not None:
        return f"Lesson {lesson.id}: #{lesson.evidence.id} in {pictures} is no {name}."
    return f"Lesson {lesson.id}: {name} was taught from {boxes_in_words(lesson)} in {pictures}."


def boxes_in_words(lesson: Lesson) -> str:
    return "1 box" if lesson.boxes == 1 else f"{lesson.boxes:,} boxes"


def taught(lesson: Lesson, path: ShownAs, *, is_new: bool, has_examples: bool = True) -> list[str]:
    """What a call of `teach` learned, how well, and how much is left to examine."""
    if not has_examples:
        learned = f"Went on looking for {quoted(lesson.name)}. Nothing new was learned."
    elif is_new:
        learned = lesson_line(lesson, path)
    else:
        learned = f"These examples were taught before. {lesson_line(lesson, path)}"
    trial = lesson.held_out
    advice = [_advice(trial)] if trial and has_examples else []
    return [learned, _held_out(trial), *advice, _remaining(lesson.remaining)]


def undone(lesson: Lesson, path: ShownAs) -> str:
    return f"Undone. {lesson_line(lesson, path)} That no longer holds."


def standing(lesson: Lesson) -> str:
    """How a taught name does with all its lessons."""
    return f"{quoted(lesson.name)}: {_held_out(lesson.held_out)} {_remaining(lesson.remaining)}"


def latest_of_each_name(lessons: list[Lesson]) -> list[Lesson]:
    """One lesson for each name that was taught, since they all report the same standing."""
    return list({lesson.name: lesson for lesson in lessons if lesson.kind == "taught"}.values())


def _held_out(trial: HeldOut | None) -> str:
    if trial is None:
        return "There are too few examples to tell how well it does. Teach from more pictures."
    found = (
        f"It found {trial.found:,} of {counted(trial.examples, 'held-out example')}, "
        f"where the name alone finds {trial.found_by_name:,}"
    )
    if trial.false_alarms is None:
        return f"{found}. False alarms were not counted, for lack of fully marked pictures."
    return f"{found}, and raised {counted(trial.false_alarms, 'false alarm')}."


def _advice(trial: HeldOut) -> str:
    if 2 * trial.found < trial.examples:
        return "That is few. A trial understates a lesson, but teach from more pictures if you can."
    return "It knows only what its pictures show, so check its hits for look-alikes."


def _remaining(count: int) -> str:
    if not count:
        return "No remembered picture remains unexamined."
    verb = "remains" if count == 1 else "remain"
    return f"{counted(count, 'remembered picture')} {verb} unexamined."
