"""Files outside the pipeline that settings name, such as puzzles or a model to start from."""
