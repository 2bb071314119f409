"""`chessmill uci`: a model as an engine that chess GUIs drive through the Universal Chess Interface."""
