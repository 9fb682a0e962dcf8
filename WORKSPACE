workspace(name = "regraft")

load("//third_party:deps.bzl", "regraft_deps")
load("//third_party/cuda:deps.bzl", "regraft_cuda_deps")

regraft_cuda_deps()

regraft_deps()
