"""Some modules keep the order of their first request's keys, and misread one in any other."""

from torch import nn
from torchrec.modules.mc_modules import ManagedCollisionCollection

from regraft._torchrec import quantized


def forget(module: nn.Module) -> None:
    if isinstance(module, ManagedCollisionCollection):
        module._features_order, module._created_feature_order = [], [False]
    elif isinstance(module, quantized.LOOKUPS):
        module._features_order = None
