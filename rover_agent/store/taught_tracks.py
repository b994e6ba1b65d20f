"""What a head leaves in the videos that it helped to track, and taking that away again."""

import json
from collections import Counter

from sqlalchemy import Text, select, type_coerce, update

from rover_agent.store.database import TableGroup
from rover_agent.store.objects import guess_columns
from rover_agent.store.tables import detectors, frames, objects, placed_objects, sources, tracks


class TaughtTracks(TableGroup):
    """A name that a video's detector knows is that detector's own, and stays."""

    def drop_guesses(self, namespace: str, name: str) -> None:
        """Remove a head's scores from the views that it was run on."""
        query = (
            select(objects.c.id, objects.c.guesses, detectors.c.classes)
            .select_from(placed_objects.join(detectors, detectors.c.id == sources.c.detector_id))
            .where(sources.c.namespace == namespace, frames.c.position.is_not(None))
            .where(type_coerce(objects.c.guesses, Text).contains(json.dumps(name), autoescape=True))
        )
        for object_id, guesses, classes in self._rows(query):
            if name not in classes:
                guesses.pop(name, None)
                statement = update(objects).where(objects.c.id == object_id)
                self._write(statement.values(guess_columns(guesses)))

    def drop_labels(self, namespace: str, name: str) -> None:
        """Give each track of that name the detector's next best. One without any keeps it."""
        query = (
            select(tracks.c.id, tracks.c.votes, detectors.c.classes)
            .select_from(tracks.join(sources).join(detectors))
            .where(sources.c.namespace == namespace, tracks.c.label == name)
        )
        for track_id, votes, classes in self._rows(query):
            others = Counter({guess: share for guess, share in votes.items() if guess != name})
            if others and name not in classes:
                ((label, _),) = others.most_common(1)
                self._write(
                    update(tracks).where(tracks.c.id == track_id).values(label=label, votes=others),
                    update(objects).where(objects.c.track_id == track_id).values(label=label),
                )
