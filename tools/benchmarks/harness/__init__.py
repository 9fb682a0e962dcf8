"""Times Regraft beside the other ways to run a recommender. Start it with ../compare."""

import ctypes
import sys
from pathlib import Path

# conda's PyTorch has one copy of cpuinfo in libc10 and another in libtorch. Unless libc10 is loaded
# first, FBGEMM's wheel reads a copy that was never filled in, sees no AVX2, and silently runs its
# reference kernels, which are tens of times slower. `fbgemm.require_jit_kernels` checks the cure.
ctypes.CDLL(str(Path(sys.base_prefix, "lib", "libc10.so")), ctypes.RTLD_GLOBAL)
