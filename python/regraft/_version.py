VERSION = "0.1.0"  # A test keeps it equal to that of pyproject.toml and of the runtime.
