"""All that imports TorchRec or fbgemm_gpu. The rest of the package comes here through `_sparse`."""

from regraft._torchrec.modules import TorchRecModules
from regraft._torchrec.serializer import CapnpSerializer

__all__ = ["CapnpSerializer", "TorchRecModules"]
