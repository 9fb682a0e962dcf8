"""Measures how time and memory grow. Start it with ../../scaling."""
