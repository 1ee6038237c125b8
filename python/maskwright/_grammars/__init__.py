"""Grammars as plain data: the notations and combinators, and how they reach the core."""
