"""Tests of which targets depend on which. They compile nothing."""

load("//tools/build:shell.bzl", "sh_test")
load(":public_targets.bzl", "PUBLIC_TARGETS")

visibility("private")

def _matching(pattern):
    """A query for the targets so named. It is an error if there are none, as after a renaming."""
    everything = "deps(set(%s))" % " ".join(PUBLIC_TARGETS)
    return '(let found = filter("^(%s)", %s) in $found + some($found))' % (pattern, everything)

def _no_path_test(name, query, opts = []):
    native.genquery(
        name = name + "_path",
        testonly = True,
        expression = query,
        opts = opts,
        scope = PUBLIC_TARGETS,
    )
    sh_test(
        name = name,
        size = "small",
        srcs = ["no_path.sh"],
        args = ["$(location %s_path)" % name],
        data = [name + "_path"],
    )

def never_reaches_test(name, targets, forbidden, but = None):
    """Fails, showing a path, if one of `targets` depends on one of `forbidden`, however indirectly.

    It sees all that a public target is built from, through every branch of each `select`, so a
    new target is covered as soon as something uses it.

    Args:
      name: the name of the test.
      targets: a regular expression for the start of a label.
      forbidden: another.
      but: a third, for the exceptions to `targets`.
    """
    sources = _matching(targets) + (" - " + _matching(but) if but else "")
    _no_path_test(name, "somepath(%s, %s)" % (sources, _matching(forbidden)), ["--noimplicit_deps"])

def reaches_only_test(name, target, allowed):
    """Fails, showing a path, if `target` depends on anything else than `allowed`, tools included.

    Args:
      name: the name of the test.
      target: the label of a public target.
      allowed: regular expressions for the start of a label.
    """
    others = 'let all = deps(%s) in $all - filter("^(%s)", $all)' % (target, "|".join(allowed))
    _no_path_test(name, "somepath(%s, %s)" % (target, others))
