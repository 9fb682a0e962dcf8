"""The C++ rules that every package uses."""

_COPTS = [
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",  # Designated initializers leave defaults out on purpose.
    "-fopenmp",  # Without it, at::parallel_for silently runs on one thread.
]

def regraft_library(name, copts = [], **kwargs):
    """A library whose headers are included as `regraft/<package>/<file>`."""
    native.cc_library(
        name = name,
        copts = _COPTS + copts,
        include_prefix = "regraft/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def regraft_binary(name, copts = [], **kwargs):
    native.cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def regraft_test(name, srcs = None, deps = [], size = "small", **kwargs):
    """A GoogleTest of `<name>.cc`. Its own code is not optimised, which halves its compile time."""
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = _COPTS + ["-O0"],
        deps = deps + [Label("//third_party/googletest")],
        linkstatic = True,
        size = size,
        **kwargs
    )
