"""Running the models on frames: the detector first, and the encoder later or never."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from rover_agent.geometry import Floats, iou
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.perception.labelling import scene_percept
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.percepts import Percept
from rover_agent.perception.proposing import ImageView
from rover_agent.perception.protocols import Proposals
from rover_agent.perception.regions import Regions
from rover_agent.perception.tiling import whole_window
from rover_agent.store.video_records import Sample
from rover_agent.video import detections, pixel_cues
from rover_agent.video.association import Detection
from rover_agent.video.detections import Proposal
from rover_agent.video.pixel_cues import Thumbnail
from rover_agent.video.taught_things import TaughtThings


@dataclass(frozen=True)
class SampledFrame:
    """A sampled frame with its pixels."""

    sample: Sample
    image: Image.Image
    thumbnail: Thumbnail


@dataclass(eq=False)
class FrameLook:
    """A frame that the detector has seen. It is *read* once the encoder has seen it too."""

    sample: Sample
    image: Image.Image
    thumbnail: Thumbnail
    backdrop: Floats
    raw_proposals: Proposals
    proposals: list[Proposal]
    detections: list[Detection] = field(default_factory=list)
    # The scene and then the objects. Empty until it is read.
    percepts: list[Percept] = field(default_factory=list)

    def percept_of(self, seen: Detection) -> Percept:
        """What the encoder made of a detection, which must have been read."""
        objects = self.percepts[1:] or self.percepts
        boxes = np.array([percept.box for percept in objects], np.float32)
        (overlaps,) = iou(np.array([seen.box], np.float32), boxes)
        own = (percept for percept in objects if percept.vector is seen.vector)
        return next(own, objects[int(overlaps.argmax())])


class Looker:
    """Makes looks of frames, in batches where the models take them."""

    def __init__(self, perceiver: Perceiver, taught: TaughtThings) -> None:
        self._perceiver = perceiver
        self._taught = taught

    @property
    def batch_size(self) -> int:
        """How many frames are worth gathering for the detector."""
        return self._perceiver.detector.batch_size

    @single_threaded_numpy()
    def detect(self, shots: Sequence[SampledFrame]) -> list[FrameLook]:
        """Return a look at each. Those that cannot be tracked without the encoder are read too."""
        classes = tuple(self._perceiver.detector.classes)
        found = self._perceiver.propose_many([shot.image for shot in shots])
        looks = [
            FrameLook(
                sample=shot.sample,
                image=shot.image,
                thumbnail=shot.thumbnail,
                backdrop=pixel_cues.backdrop(shot.image),
                raw_proposals=proposals,
                proposals=detections.best_of(proposals, classes, shot.image.size),
            )
            for shot, proposals in zip(shots, found, strict=True)
        ]
        self.read(look for look in looks if self._needs_encoder(look))
        for look in looks:
            if look.percepts:
                look.detections = detections.from_percepts(look.image, look.percepts[1:])
            else:
                look.detections = detections.from_proposals(look.image, look.proposals)
        return looks

    def _needs_encoder(self, look: FrameLook) -> bool:
        return self._taught.has_names or any(one.needs_encoder for one in look.proposals)

    @single_threaded_numpy()
    def read(self, looks: Iterable[FrameLook]) -> None:
        """Give their percepts to those that have none yet."""
        unread = [look for look in dict.fromkeys(looks) if not look.percepts]
        batch_size = self._perceiver.encoder.batch_size
        for start in range(0, len(unread), batch_size):
            batch = unread[start : start + batch_size]
            encoded = self._perceiver.regions_many([look.image for look in batch])
            for look, regions in zip(batch, encoded, strict=True):
                look.percepts = self._percepts(look, regions)

    def _percepts(self, look: FrameLook, regions: Regions) -> list[Percept]:
        window = whole_window(look.image.size)
        vectors = regions.read_scene()
        scene = scene_percept(window, vectors[0], float(self._perceiver.background(vectors)[0]))
        view = ImageView(look.image.size, window, regions, look.raw_proposals)
        percepts = [scene, *self._perceiver.objects_in(view)]
        return self._taught.added_to(percepts, look.image, regions)
