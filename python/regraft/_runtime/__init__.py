"""`regraft.load` and its model: the Python side of the wheel `regraft-runtime`.

Importing this package needs no runtime. `native` and what imports it do.
"""
