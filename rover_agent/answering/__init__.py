"""Grounded question answering over a memory."""
