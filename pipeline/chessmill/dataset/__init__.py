"""From games to training data: splitting and sampling positions, shuffling them into shards, and encoding them."""
