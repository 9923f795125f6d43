"""`cg lsp`: the language server."""

from .features import server

__all__ = ["server"]
