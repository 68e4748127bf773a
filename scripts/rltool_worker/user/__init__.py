"""Runs a user's code. Start reading at `rewards`, or at `environments`.

This may happen in the user's own environment, so these modules keep to Python 3.8 and its standard library.
"""
