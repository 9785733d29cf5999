"""Which sample to label or draw next: a classifier in the engine's terms."""
