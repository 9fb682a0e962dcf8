"""The section `rankers`: models in plain PyTorch, beside the runtimes that they are served with."""
