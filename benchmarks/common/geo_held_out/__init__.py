"""Twelve geoscience editing tasks, two in each category, written after the verifier was tuned.

The edits are painted by script on real pictures. The tasks and their verdicts are model-labelled.
"""

from common.geo_held_out.writing import write_cases

__all__ = ["write_cases"]
