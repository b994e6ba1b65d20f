"""The tables of the current format, for building statements.

The migrations create them, with their indexes and cascades, and say what each column means.
"""

from sqlalchemy import Boolean, Column, Double, ForeignKey, LargeBinary, MetaData, Table, Text

from rover_agent.store.columns import Json, Names, Number, Vector

schema = MetaData()


def _id() -> Column[int]:
    return Column("id", Number, primary_key=True)


def _reference(name: str, table: str) -> Column[int]:
    return Column(name, Number, ForeignKey(f"{table}.id"))


def _corners() -> list[Column[float]]:
    return [Column(name, Double) for name in ("x0", "y0", "x1", "y1")]


spaces = Table(
    "spaces",
    schema,
    _id(),
    Column("name", Text),
    Column("fingerprint", Text),
    Column("model", Text),
    Column("active", Boolean),
)
detectors = Table("detectors", schema, _id(), Column("model", Text), Column("classes", Names))
sources = Table(
    "sources",
    schema,
    _id(),
    Column("namespace", Text),
    Column("role", Text),
    Column("name", Text),
    Column("digest", Text),
    Column("file_state", Text),
    Column("boxes", Json),
    Column("tiling", Boolean),
    Column("metadata", Json),
    Column("captured_at", Double),
    _reference("detector_id", "detectors"),
    Column("latitude", Double),
    Column("longitude", Double),
)
originals = Table(
    "originals", schema, _reference("source_id", "sources"), Column("data", LargeBinary)
)
frames = Table(
    "frames",
    schema,
    _id(),
    _reference("source_id", "sources"),
    Column("position", Number),
    Column("time", Double),
    Column("width", Number),
    Column("height", Number),
    Column("reading", Number),
)
previews = Table("previews", schema, _reference("frame_id", "frames"), Column("data", LargeBinary))
objects = Table(
    "objects",
    schema,
    _id(),
    _reference("frame_id", "frames"),
    *_corners(),
    Column("label", Text),
    Column("quality", Double),
    Column("guesses", Json),
    Column("best_guess", Text),
    Column("best_guess_probability", Double),
    Column("surroundings", Names),
    _reference("track_id", "tracks"),
    Column("signals", Json),
)
vectors = Table(
    "vectors",
    schema,
    _reference("object_id", "objects"),
    _reference("space_id", "spaces"),
    Column("background", Double),
    Column("vector", Vector),
)
changes = Table(
    "changes",
    schema,
    _id(),
    Column("namespace", Text),
    Column("token", Text),
    Column("removed", Boolean),
    Column("first_object", Number),
    Column("last_object", Number),
)

# Text

lines = Table(
    "lines",
    schema,
    _reference("object_id", "objects"),
    Column("text", Text),
    Column("key", Text),
    Column("confidence", Double),
)
suffixes = Table(
    "suffixes",
    schema,
    Column("object_id", Number, ForeignKey("lines.object_id")),
    Column("suffix", Text),
)

# Working spaces

turns = Table(
    "turns",
    schema,
    _id(),
    Column("namespace", Text),
    Column("thread", Text),
    Column("key", Text),
    Column("first_step", Number),
    Column("calls", Number),
)
entries = Table(
    "entries",
    schema,
    _reference("turn_id", "turns"),
    Column("call", Number),
    Column("rank", Number),
    _reference("object_id", "objects"),
    Column("score", Double),
    Column("question", Text),
    Column("sure", Boolean),
    Column("unchecked", Names),
)

# Video

recordings = Table(
    "recordings",
    schema,
    _reference("source_id", "sources"),
    Column("fps", Double),
    Column("frame_rate", Double),
    Column("width", Number),
    Column("height", Number),
    Column("last_position", Number),
    Column("last_time", Double),
    Column("complete", Boolean),
    Column("problem", Text),
)
samples = Table(
    "samples",
    schema,
    _reference("source_id", "sources"),
    Column("position", Number),
    Column("time", Double),
)
entities = Table(
    "entities",
    schema,
    _id(),
    Column("namespace", Text),
    Column("name", Text),
    _reference("merged_into", "entities"),
)
tracks = Table(
    "tracks",
    schema,
    _id(),
    _reference("source_id", "sources"),
    _reference("entity_id", "entities"),
    Column("label", Text),
    Column("start", Double),
    Column("end", Double),
    Column("link_score", Double),
    Column("is_open", Boolean),
    Column("is_settled", Boolean),
    Column("is_summary", Boolean),
    Column("colours", Vector),
    Column("backdrop", Vector),
    Column("votes", Json),
)
points = Table(
    "points",
    schema,
    _reference("track_id", "tracks"),
    Column("position", Number),
    Column("until", Number),
    Column("time", Double),
    *_corners(),
    Column("score", Double),
)

# Cameras

zones = Table(
    "zones",
    schema,
    _id(),
    Column("namespace", Text),
    Column("source", Text),
    Column("name", Text),
    Column("points", Json),
)
watches = Table(
    "watches",
    schema,
    _id(),
    Column("namespace", Text),
    Column("source", Text),
    Column("thread", Text),
    Column("question", Json),
)
watch_progress = Table(
    "watch_progress",
    schema,
    _reference("watch_id", "watches"),
    _reference("source_id", "sources"),
    Column("began", Double),
    Column("checked", Double),
    Column("parked", Json),
)
alerts = Table(
    "alerts",
    schema,
    _id(),
    _reference("watch_id", "watches"),
    _reference("source_id", "sources"),
    _reference("track_id", "tracks"),
    _reference("object_id", "objects"),
    Column("time", Double),
    Column("details", Json),
    Column("is_delivered", Boolean),
    Column("clip_start", Double),
    Column("clip", LargeBinary),
)

# Jobs

collections = Table(
    "collections",
    schema,
    _id(),
    Column("namespace", Text),
    Column("kind", Text),
    Column("name", Text),
    Column("revision", Text),
    Column("settings", Json),
)
products = Table(
    "products",
    schema,
    _reference("collection_id", "collections"),
    Column("key", Text),
    Column("details", Json),
    Column("retired", Boolean),
)
exemplars = Table(
    "exemplars",
    schema,
    _id(),
    _reference("collection_id", "collections"),
    Column("key", Text),
    Column("source", Text),
    Column("digest", Text),
    Column("file_state", Text),
    # JSON, in which no box is the text "null".
    Column("box", Text),
    Column("picture", LargeBinary),
)
exemplar_vectors = Table(
    "exemplar_vectors",
    schema,
    _reference("exemplar_id", "exemplars"),
    _reference("space_id", "spaces"),
    Column("vector", Vector),
)
marks = Table(
    "marks",
    schema,
    _reference("object_id", "objects"),
    Column("topic", Text),
    Column("kind", Text),
    Column("details", Json),
    Column("signature", Vector),
)

# The formats in which the later tables came. A server that could not be migrated lacks them.
FIRST_FORMATS = {lines: 6, suffixes: 6, zones: 7, watches: 7, watch_progress: 7, alerts: 7}

# Objects with their frames and sources, which nearly every query needs.
placed_objects = objects.join(frames).join(sources)
