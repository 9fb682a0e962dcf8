"""The C++ rules that every package uses."""

load("@regraft_rules_cc//:defs.bzl", "cc_binary", "cc_library", "cc_test")
load("//tools/build/precompiled:precompiled.bzl", "if_precompiling", "test_prefix")

COPTS = [
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",  # Designated initializers leave defaults out on purpose.
    "-fopenmp",  # Without it, at::parallel_for silently runs on one thread.
]

# A test's own code is not optimised, which halves its compile time.
TEST_COPTS = COPTS + ["-O0"]

_LIBRARY_PREFIX = if_precompiling(["-include", "library_prefix.h"])
_TEST_PREFIX = if_precompiling(["-include", "test_prefix.h"])
_PREFIX_DEPS = if_precompiling([Label("//tools/build/precompiled:empty")])

def _copts(own):
    # GCC accepts a header that was precompiled with other flags, though its code may then differ.
    return COPTS + (own or _LIBRARY_PREFIX)

def regraft_library(name, copts = [], deps = [], **kwargs):
    """A library whose headers are included as `regraft/<package>/<file>`."""
    cc_library(
        name = name,
        copts = _copts(copts),
        include_prefix = "regraft/" + native.package_name(),
        linkstatic = True,
        deps = deps + _PREFIX_DEPS,
        **kwargs
    )

def regraft_binary(name, copts = [], deps = [], **kwargs):
    cc_binary(
        name = name,
        copts = _copts(copts),
        deps = deps + _PREFIX_DEPS,
        **kwargs
    )

def regraft_test(name, srcs = None, deps = [], size = "small", **kwargs):
    """A GoogleTest of `<name>.cc`."""
    test_prefix(
        name = name + "_prefix",
        testonly = True,
        tags = ["manual"],
        visibility = ["//visibility:private"],
        deps = deps,
    )
    cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        copts = TEST_COPTS + _TEST_PREFIX,
        deps = deps + [Label("//third_party/googletest")] + _PREFIX_DEPS + if_precompiling([name + "_prefix"]),
        linkstatic = True,
        size = size,
        **kwargs
    )
