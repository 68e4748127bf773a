"""Generates tokens for many requests at once. Start reading at `sampler`."""
