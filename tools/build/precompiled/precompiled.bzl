"""Precompiled headers, which halve the time that a file with libtorch's headers takes to compile.

Every source is compiled with `-include`. That finds an empty header, unless the target reaches
libtorch, which puts the precompiled one earlier on the search path. So no target names it, and
the layers without libtorch stay without. clang-tidy reads the empty one, and so still finds a
missing #include.
"""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")

def if_precompiling(items):
    """`items` with `--define=regraft_precompile=true`, which needs GCC; otherwise nothing."""
    return select({Label(":enabled"): items, "//conditions:default": []})

def _precompiled_header_impl(ctx):
    toolchain = ctx.toolchains["@bazel_tools//tools/cpp:toolchain_type"]
    toolchain = getattr(toolchain, "cc", toolchain)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    flags = cc_common.get_memory_inefficient_command_line(
        action_name = ACTION_NAMES.cpp_compile,
        feature_configuration = features,
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            preprocessor_defines = context.defines,
            system_include_directories = context.system_includes,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
        ),
    )
    header = ctx.file.header
    output = ctx.actions.declare_file("%s/%s.gch" % (ctx.label.name, header.basename))
    ctx.actions.run(
        arguments = flags + ["-x", "c++-header", header.path, "-o", output.path],
        executable = toolchain.compiler_executable,
        inputs = depset([header], transitive = [context.headers, toolchain.all_files]),
        mnemonic = "CppPrecompile",
        outputs = [output],
        progress_message = "Precompiling " + header.short_path,
        use_default_shell_env = True,
    )
    return [CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset([output]),
        quote_includes = depset([output.dirname]),
    ))]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    doc = "Makes `-include <header>` fast for dependents that are compiled with the same `copts`.",
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "header": attr.label(allow_single_file = [".h"]),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
