"""How many of this machine's cores to work on."""

import os

from ..stimuli.errors import InputError


def usable_cores(wanted: int | None = None) -> int:
    """As many as are `wanted`, or else all that this process may use."""
    if wanted is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if wanted < 1:
        raise InputError(f"cores must be 1 or more, not {wanted}")
    return wanted
