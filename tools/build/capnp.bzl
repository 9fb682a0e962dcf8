"""Compiles a Cap'n Proto schema to C++."""

load(":defs.bzl", "regraft_library")

visibility("//...")

def _capnp_sources_impl(ctx):
    schema = ctx.file.src
    ctx.actions.run(
        executable = ctx.executable._compiler,
        arguments = [
            "compile",
            "--no-standard-import",
            "--import-path=" + ctx.file._annotations.dirname + "/..",
            "--src-prefix=" + schema.dirname,
            "--output=%s:%s" % (ctx.executable._plugin.path, ctx.outputs.header.dirname),
            schema.path,
        ],
        inputs = [schema, ctx.file._annotations],
        tools = [ctx.executable._plugin],
        outputs = [ctx.outputs.header, ctx.outputs.source],
        mnemonic = "CapnpCompile",
    )

def _tool(label):
    return attr.label(default = label, allow_files = True, cfg = "exec", executable = True)

_capnp_sources = rule(
    implementation = _capnp_sources_impl,
    attrs = {
        "header": attr.output(),
        "source": attr.output(),
        "src": attr.label(allow_single_file = [".capnp"]),
        "_annotations": attr.label(default = "//third_party/capnproto:capnp/c++.capnp", allow_single_file = True),
        "_compiler": _tool("@regraft_capnproto//:compiler"),
        "_plugin": _tool("@regraft_capnproto//:plugin"),
    },
)

def regraft_capnp_library(name, src, **kwargs):
    """The readers and builders of a schema, included as `regraft/<package>/<src>.h`.

    Args:
      name: the name of the library.
      src: a schema in this package. It may import only `namespace`, from `/capnp/c++.capnp`.
      **kwargs: passed to `regraft_library`.
    """
    _capnp_sources(name = name + "_sources", src = src, header = src + ".h", source = src + ".c++")
    regraft_library(
        name = name,
        srcs = [src + ".c++"],
        hdrs = [src + ".h"],
        deps = [Label("//third_party/capnproto")],
        **kwargs
    )
