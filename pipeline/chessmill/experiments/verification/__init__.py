"""Rebuilding a recorded run from scratch and comparing it with its record."""
