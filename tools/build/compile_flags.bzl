"""The compiler's command line, for the rules that run a compiler themselves."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@regraft_rules_cc//:defs.bzl", "CcInfo", "cc_common")

visibility("//tools/...")

TOOLCHAIN_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

def cc_toolchain(ctx):
    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    return getattr(toolchain, "cc", toolchain)

def compilation_context(targets):
    """The headers, search paths and macros that a dependent of `targets` gets."""
    return cc_common.merge_compilation_contexts(
        compilation_contexts = [target[CcInfo].compilation_context for target in targets],
    )

def compile_flags(ctx, context, copts, local_defines = []):
    """What the build passes to the compiler, apart from the source and the outputs."""
    toolchain = cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    return cc_common.get_memory_inefficient_command_line(
        action_name = ACTION_NAMES.cpp_compile,
        feature_configuration = features,
        variables = cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            include_directories = context.includes,
            preprocessor_defines = depset(local_defines, transitive = [context.defines]),
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + copts,
        ),
    )

def write_includes(ctx, headers):
    """Writes a header, named after the target, that includes each of `headers`."""
    file = ctx.actions.declare_file(ctx.label.name + ".h")
    ctx.actions.write(file, "".join(["#include <%s>\n" % header for header in headers]))
    return file
