"""Times Regraft beside the other ways to run a TorchRec model. Start it with ../compare."""
