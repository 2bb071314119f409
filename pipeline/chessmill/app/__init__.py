"""Play and inspect models on a board: in the browser (`server`), or in a notebook (`notebook`)."""
