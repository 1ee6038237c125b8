"""`Vocabulary`, and a reader for each kind of tokenizer."""
