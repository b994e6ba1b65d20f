"""Tracking, recording, entities, timelines and exports."""
