"""Precompiled headers, which about halve the time that a file takes to compile.

Every source is compiled with `-include`. That finds an empty header, unless the target reaches
Abseil or libtorch, which put a precompiled one earlier on the search path. So no target names it,
and the layers without libtorch stay without. clang-tidy reads the empty one, and so still finds a
missing #include.
"""

load("@regraft_rules_cc//:defs.bzl", "CcInfo", "cc_common")
load("//tools/build:compile_flags.bzl", "TOOLCHAIN_TYPE", "cc_toolchain", "compilation_context", "compile_flags", "write_includes")

def if_precompiling(items):
    """`items` with `--define=regraft_precompile=true`, which needs GCC; otherwise nothing."""
    return select({Label(":enabled"): items, "//conditions:default": []})

_FolderInfo = provider("Where a precompiled header is.", fields = ["path"])

def _precompiled_header_impl(ctx):
    toolchain = cc_toolchain(ctx)
    context = compilation_context(ctx.attr.deps)
    header = write_includes(ctx, ctx.attr.headers)
    output = ctx.actions.declare_file("%s/%s.gch" % (ctx.label.name, ctx.attr.stands_for))
    ctx.actions.run(
        arguments = compile_flags(ctx, context, ctx.attr.copts) + ["-x", "c++-header", header.path, "-o", output.path],
        executable = toolchain.compiler_executable,
        inputs = depset([header], transitive = [context.headers, toolchain.all_files]),
        mnemonic = "CppPrecompile",
        outputs = [output],
        progress_message = "Precompiling " + header.short_path,
        use_default_shell_env = True,
    )

    # The compiler searches the folders of -iquote before those of -I.
    folder = depset([output.dirname])
    search = {"quote_includes" if ctx.attr.preferred else "includes": folder}
    return [
        CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([output]), **search)),
        _FolderInfo(path = output.dirname),
    ]

precompiled_header = rule(
    implementation = _precompiled_header_impl,
    doc = "Makes `-include <stands_for>` bring `headers`, for dependents with the same `copts`.",
    attrs = {
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "headers": attr.string_list(),
        "preferred": attr.bool(doc = "Whether it wins where a target reaches two of one name."),
        "stands_for": attr.string(),
    },
    fragments = ["cpp"],
    toolchains = [TOOLCHAIN_TYPE],
)

def _test_prefix_impl(ctx):
    context = compilation_context(ctx.attr.deps)
    reached = context.quote_includes.to_list() + context.includes.to_list()
    for for_libraries, for_tests in zip(ctx.attr._for_libraries, ctx.attr._for_tests):
        if for_libraries[_FolderInfo].path in reached:
            return [for_tests[CcInfo]]
    return [CcInfo()]

test_prefix = rule(
    implementation = _test_prefix_impl,
    doc = """The precompiled header for a test with these `deps`.

    If libtorch brought it, as it brings the libraries', every program would have to build it.""",
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "_for_libraries": attr.label_list(default = [":libtorch", ":abseil"]),
        "_for_tests": attr.label_list(default = [":libtorch_for_tests", ":abseil_for_tests"]),
    },
)
