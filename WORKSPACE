workspace(name = "regraft")

load("//third_party:deps.bzl", "regraft_deps")

regraft_deps(offline = True)

register_toolchains("//third_party/toolchain")
