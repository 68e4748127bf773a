"""Finds and loads a model: its files, its chat template, and the hardware and memory that it runs in."""
