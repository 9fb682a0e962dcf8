"""clang-tidy as an aspect, so that Bazel caches the result for each source file."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")

# Clang rejects the first, and has no omp.h for the second.
_GCC_ONLY_FLAGS = ["-fno-canonical-system-headers", "-fopenmp"]

# Prints findings only: a clean run still counts the warnings it suppressed in other projects.
_COMMAND = 'report=$1; shift; "$@" >"$report" 2>&1 || { cat "$report" >&2; exit 1; }'

def _compile_flags(ctx, context):
    """What the build passes to GCC, and what makes Clang read the same standard library."""
    toolchain = ctx.toolchains["@bazel_tools//tools/cpp:toolchain_type"]
    toolchain = getattr(toolchain, "cc", toolchain)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        include_directories = context.includes,
        preprocessor_defines = depset(ctx.rule.attr.local_defines, transitive = [context.defines]),
        quote_include_directories = context.quote_includes,
        system_include_directories = context.system_includes,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.rule.attr.copts,
    )
    flags = cc_common.get_memory_inefficient_command_line(
        action_name = ACTION_NAMES.cpp_compile,
        feature_configuration = features,
        variables = variables,
    )
    prefix = toolchain.compiler_executable.rpartition("/bin/")[0]
    triple = toolchain.target_gnu_system_name
    return [flag for flag in flags if flag not in _GCC_ONLY_FLAGS] + [
        "--target=" + triple,
        "--gcc-toolchain=" + prefix,
        "--sysroot=%s/%s/sysroot" % (prefix, triple),
    ]

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"] or target.label.workspace_name:
        return []
    hidden_deps = getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in [target] + hidden_deps],
    )
    flags = _compile_flags(ctx, context)
    config = ctx.file._config

    reports = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension != "cc":
            continue
        report = ctx.actions.declare_file("_tidy/%s/%s.txt" % (target.label.name, source.path))
        tidy = [ctx.attr.clang_tidy, "--quiet", "--config-file=" + config.path, source.path]
        ctx.actions.run_shell(
            arguments = [report.path] + tidy + ["--"] + flags,
            command = _COMMAND,
            inputs = depset([source, config], transitive = [context.headers]),
            mnemonic = "ClangTidy",
            outputs = [report],
            progress_message = "Linting " + source.path,
        )
        reports.append(report)
    return [OutputGroupInfo(clang_tidy = depset(reports))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    doc = "Checks a target's sources, and the project's headers through the sources that include them.",
    attrs = {
        "clang_tidy": attr.string(doc = "The tool's absolute path, which names its pinned version."),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
