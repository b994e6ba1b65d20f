"""Recordings in the memory: tracks, entities and time."""
