"""Sweeps: a grid of settings, run on this machine or on a cluster. Each point becomes a DVC experiment."""
