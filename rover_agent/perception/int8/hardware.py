"""What this CPU's integer instructions allow."""

import platform

import torch


def weight_limit() -> int:
    """Return the largest magnitude of a quantised weight.

    Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.
    """
    return 127 if torch.cpu._is_vnni_supported() else 64


def cpu_kind() -> str:
    """Return a text that differs between CPUs which cannot share an export."""
    return f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()} {weight_limit()}"
