"""Running a model under a grammar: one call, or a program of text and generated parts."""
