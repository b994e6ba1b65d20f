"""Frames to boxes and vectors; model loading and devices."""
