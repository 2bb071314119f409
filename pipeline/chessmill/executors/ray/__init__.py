"""The Ray back end, whose workers need no shared filesystem. `backend` and `config` load without Ray installed."""
