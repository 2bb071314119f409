"""Files on disk: atomic writes, manifests, Parquet shards, locks and resumable work folders."""
