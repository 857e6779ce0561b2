"""What an agent may look up or try. `review` and `ctxpolicy inspect` offer the same tools."""

from ctxpolicy.review.tools.patching import Patch, patch_from
from ctxpolicy.review.tools.producer import producer_tools
from ctxpolicy.review.tools.source_tree import SourceTree
from ctxpolicy.review.tools.tool import Tool, is_error

__all__ = ["Patch", "SourceTree", "Tool", "is_error", "patch_from", "producer_tools"]
