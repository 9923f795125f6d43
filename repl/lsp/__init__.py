"""`cg lsp`: the language server."""

from .features import serve

__all__ = ["serve"]
