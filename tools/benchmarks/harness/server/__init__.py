"""Measures the model server on loopback. Start it with ../../server."""
