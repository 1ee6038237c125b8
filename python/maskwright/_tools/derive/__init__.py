"""Finds the format in which a model writes calls, from its chat template or its response template."""
