"""Runs code that a model wrote, on the standard library of Python 3.9. internal/base/sandbox drives it."""
