"""Whether error bars hold. Each module lists the `CASES` of one kind, whose truths are known."""
