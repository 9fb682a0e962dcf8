"""clang-tidy as an aspect, so that Bazel caches the result for each source file.

Most of its time would go to parsing other projects' headers, so those are precompiled in several
sets, called prefixes. tidy_source.sh picks one for each file.
"""

load("@regraft_rules_cc//:defs.bzl", "CcInfo")
load("//tools/build:compile_flags.bzl", "TOOLCHAIN_TYPE", "cc_toolchain", "compilation_context", "compile_flags", "write_includes")
load("//tools/build:defs.bzl", "TEST_COPTS")

# Clang rejects the first, and has no omp.h for the second. Without the levels of optimisation,
# libraries and tests can share a prefix.
_DROPPED_FLAGS = ["-fno-canonical-system-headers", "-fopenmp", "-O0", "-O2"]

# A target with any other may not fit the prefixes, and gets none.
_USUAL_COPTS = TEST_COPTS + ["-include", "library_prefix.h", "test_prefix.h"]

_PrefixInfo = provider("A precompiled set of headers.", fields = {
    "precompiled": "Clang's file.",
    "search_path": "The folders of the libraries that it needs.",
    "source": "What it was made from: an #include for each header.",
})

def _tool(name):
    return attr.label(default = "//third_party/clang:" + name, allow_single_file = True)

def _clang_flags(ctx, flags):
    """GCC's `flags`, and what makes Clang read the same standard library."""
    toolchain = cc_toolchain(ctx)
    root = toolchain.compiler_executable.rpartition("/bin/")[0]
    triple = toolchain.target_gnu_system_name
    return [flag for flag in flags if flag not in _DROPPED_FLAGS] + [
        "--target=" + triple,
        "--gcc-toolchain=" + root,
        "--sysroot=%s/%s/sysroot" % (root, triple),
    ]

def _clang_prefix_impl(ctx):
    context = compilation_context(ctx.attr.deps)
    source = write_includes(ctx, ctx.attr.headers)
    output = ctx.actions.declare_file(source.basename + ".pch")
    ctx.actions.run(
        arguments = _clang_flags(ctx, compile_flags(ctx, context, TEST_COPTS)) + [
            "-fpch-instantiate-templates",
            "-Xclang",
            "-fno-pch-timestamp",
            # Nothing is reported in other projects' functions, yet every file would walk them.
            "-Xclang",
            "-skip-function-bodies",
            "-xc++-header",
            source.path,
            "-o",
            output.path,
        ],
        # The output holds absolute paths, which must be valid in other sandboxes too.
        env = {"PWD": "/proc/self/cwd"},
        executable = ctx.file._compiler,
        inputs = depset([source], transitive = [context.headers]),
        mnemonic = "ClangPrecompile",
        outputs = [output],
        progress_message = "Precompiling " + source.short_path,
    )
    return [_PrefixInfo(precompiled = output, search_path = context.system_includes.to_list(), source = source)]

clang_prefix = rule(
    implementation = _clang_prefix_impl,
    doc = "Precompiles `headers` for clang-tidy. None may be the project's own: it would go unchecked.",
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "headers": attr.string_list(),
        "_compiler": _tool("compiler"),
    },
    fragments = ["cpp"],
    toolchains = [TOOLCHAIN_TYPE],
)

def _usable_prefixes(ctx, context):
    if any([flag not in _USUAL_COPTS for flag in ctx.rule.attr.copts]):
        return []
    search_path = context.system_includes.to_list()
    prefixes = [target[_PrefixInfo] for target in ctx.attr._prefixes]
    return [prefix for prefix in prefixes if all([folder in search_path for folder in prefix.search_path])]

# Each is a target of BUILD.bazel. The first that fits a file is used, so the largest come first.
PREFIXES = {
    "dispatcher": ["ATen/core/dispatch/Dispatcher.h", "absl/status/statusor.h"],
    "tensor_test": ["ATen/core/Tensor.h", "absl/status/statusor.h", "gmock/gmock.h"],
    "tensor_map": ["ATen/core/Tensor.h", "absl/status/statusor.h", "absl/container/flat_hash_map.h"],
    "tensor": ["ATen/core/Tensor.h", "absl/status/statusor.h"],
    "map_test": ["absl/status/statusor.h", "absl/container/flat_hash_map.h", "gmock/gmock.h"],
    "status_test": ["absl/status/statusor.h", "gtest/gtest.h"],
    "status_map": ["absl/status/statusor.h", "absl/container/flat_hash_map.h"],
    "map": ["absl/container/flat_hash_map.h"],
    "status": ["absl/status/statusor.h"],
    "strings": ["absl/strings/str_cat.h"],
    "span": ["absl/types/span.h"],
}

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"] or target.label.workspace_name:
        return []
    context = compilation_context([target] + getattr(ctx.rule.attr, "implementation_deps", []))
    flags = _clang_flags(ctx, compile_flags(ctx, context, ctx.rule.attr.copts, ctx.rule.attr.local_defines))
    prefixes = _usable_prefixes(ctx, context)
    tools = [ctx.file._tidy, ctx.file._compiler, ctx.file._config]
    common = tools + [file for prefix in prefixes for file in (prefix.source, prefix.precompiled)]
    headers = getattr(ctx.rule.files, "hdrs", []) + ctx.rule.files.srcs
    for dep in ctx.rule.attr.deps:  # A test's own header is that of the library.
        headers += dep[CcInfo].compilation_context.direct_public_headers

    reports = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension != "cc":
            continue
        report = ctx.actions.declare_file("_tidy/%s/%s.txt" % (target.label.name, source.path))
        stem = source.path.removesuffix(".cc").removesuffix("_test")
        own_header = [file for file in headers if file.path == stem + ".h"]
        ctx.actions.run(
            arguments = [file.path for file in [report] + tools + [source]] + [
                own_header[0].path if own_header else "",
                " ".join([prefix.source.path for prefix in prefixes]),
            ] + flags,
            executable = ctx.file._script,
            # The compiler's sandbox has checked `deps`, and each links thousands of headers.
            execution_requirements = {"no-sandbox": "1"},
            inputs = depset([source] + own_header + common, transitive = [context.headers]),
            mnemonic = "ClangTidy",
            outputs = [report],
            progress_message = "Linting " + source.path,
            use_default_shell_env = True,
        )
        reports.append(report)
    return [OutputGroupInfo(clang_tidy = depset(reports))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    doc = "Checks a target's sources, and the project's headers through the sources that include them.",
    attrs = {
        "_compiler": _tool("compiler"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_prefixes": attr.label_list(default = [":" + name for name in PREFIXES]),
        "_script": attr.label(default = ":tidy_source.sh", allow_single_file = True),
        "_tidy": _tool("tidy"),
    },
    fragments = ["cpp"],
    toolchains = [TOOLCHAIN_TYPE],
)
