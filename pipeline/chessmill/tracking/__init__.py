"""Everything that knows DVC's internals: its commands, cache, lock files and recorded experiments."""
