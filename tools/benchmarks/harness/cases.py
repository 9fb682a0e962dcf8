"""What is timed, as far as both the contests and the report need to know it."""

MODELS = ("dlrm", "wide")
BATCHES = (1, 16, 128, 1024)
STORAGES = ("mapped", "resident")
FORMS = ("encapsulated", "encapsulated-decomposed", "plain", "plain-decomposed")

RANKERS = ("deepfm", "dlrm", "dcn", "din", "transformer")
RANKER_BATCHES = (1, 32, 512)
RANKER_PEERS = ("eager", "AOTInductor", "ONNX Runtime", "OpenVINO")
UNTUNED_RANKERS = ("autoint", "fibinet", "ple", "masknet", "gru", "sasrec")

INT8_BATCHES = (32, 512)
INT8_PEER = "ONNX Runtime int8"
ONE_USER_RANKERS = ("din", "transformer")
ONE_USER_BATCHES = (64, 512)

LOOKUP_BATCH = 1024
LOOKUP_FORMATS = ("fp32", "fp16", "int8", "int4")
LOOKUP_DIMS = (16, 64, 128)
LOOKUP_BAGS = (1, 20)
LOOKUP_ZIPFS = (0.0, 1.05)

THREADS_BATCH = 1024
CALLERS_BATCH = 16
