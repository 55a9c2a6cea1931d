"""Names the function and source line of a call site."""

import subprocess
from functools import cache

from ..place_trace import Site
from ..runner import find_tool


@cache
def describe(site: Site | None) -> str:
    """As in "solve at solver.c:12", or without debug information "solve in solver+0x1a2b"."""
    answer = site and subprocess.run([find_tool("mpiexec"), "--source-line", *site], stdin=subprocess.DEVNULL,
                                     capture_output=True, errors="replace").stdout.strip()
    return answer or "an unknown line"
