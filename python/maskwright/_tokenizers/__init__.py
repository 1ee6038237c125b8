"""One reader for each tokenizer format. Each turns its source into a `Table` of plain data."""
