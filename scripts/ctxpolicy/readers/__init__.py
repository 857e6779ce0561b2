"""Log files in, `Exchange`s out. `known_formats.py` lists what is understood."""

from ctxpolicy.readers.filters import Filters
from ctxpolicy.readers.formats.trace import trace_line
from ctxpolicy.readers.log import Log
from ctxpolicy.wire.reading import Defaults, Problem

__all__ = ["Defaults", "Filters", "Log", "Problem", "trace_line"]
