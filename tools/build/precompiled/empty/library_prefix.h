// Empty on purpose: see precompiled.bzl.
