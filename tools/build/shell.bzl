"""Shell tests and programs, which exist only in Regraft's own build.

Bazel 9 has neither rule built in, and another repository would need rules_shell just to load a
package that has one.
"""

visibility("//...")

def sh_binary(name, **kwargs):
    if not native.repo_name():
        native.sh_binary(name = name, **kwargs)  # buildifier: disable=native-sh-binary

def sh_test(name, **kwargs):
    if not native.repo_name():
        native.sh_test(name = name, **kwargs)  # buildifier: disable=native-sh-test
