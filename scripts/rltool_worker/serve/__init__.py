"""Answers rltool's requests.

The worker does so over HTTP: start reading at `service`. `check`, `encoders`, `report` and `symbolic` are small
programs of their own, which answer in JSON lines on standard output.
"""
