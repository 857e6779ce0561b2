"""Log files in, `Exchange`s out. `formats.py` lists what is understood."""

from ctxpolicy.readers.filters import Filters
from ctxpolicy.readers.log import Log
from ctxpolicy.readers.reading import Defaults, Problem
from ctxpolicy.readers.trace import trace_line

__all__ = ["Defaults", "Filters", "Log", "Problem", "trace_line"]
