"""Tool calls: each model family's syntax as a grammar, and the way back from a reply to its calls."""
