rows: 500000  # the approximate number of rows per shard; a worker holds one shard in memory
seed: 0  # the seed of the shuffle
