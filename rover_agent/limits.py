"""Limits on input. Each lies above real use, and is checked before the memory is spent."""

MAX_PIXELS = 260_000_000
MAX_BYTES = 1_000_000_000
MAX_FILES = 2_000_000
MAX_K = 10_000
MAX_QUERY_CHARACTERS = 2_000
MAX_METADATA_BYTES = 65_536
MAX_ROWS = 2_000_000
MAX_GOOD_IMAGES = 200
