"""Writes a trained model in the formats that other programs load. Start reading at `exporter`."""
