"""The native part of Regraft. Nothing here is public: use it through the package `regraft`."""

VERSION = "0.1.0"
TORCH_VERSION = "2.14.1"  # The modules call its C++ interface, which each release may change.
