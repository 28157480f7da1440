"""The constants and structures of the core, field for field as `core/core.h` declares and explains them."""

from ctypes import Structure, c_double, c_int64, c_void_p
from enum import IntEnum

GROUP = 64  # This many inputs of a matmul share a scale. Every row is padded to whole groups.
LANES = 8  # A vector holds this many floats.
CACHE_LINE_BYTES = 64
QUANTIZED_GROUP_BYTES = GROUP + 8  # This is the size of the core's `Quantized`.

ACTIVATIONS = [None, "relu", "swish", "gelu", "gelu_tanh"]  # An activation's index is its number in the core.

# These are the indices of `Workload.views`.
TARGET = 0
SOURCE = 1


class OperationKind(IntEnum):
    """The operations that the core has."""

    EMBED = 0
    NORM = 1
    MATMUL = 2
    STORE_KV = 3  # It writes keys and values to a cache.
    ATTEND = 4
    MIX = 5  # It averages the probabilities of an ensemble.
    CHOOSE = 6  # It finds each sentence's best candidates.
    PICK = 7  # It takes the log-probability of a forced id.


class Operation(Structure):
    """One operation of a program."""

    _fields_ = (
        ("kind", c_int64),
        ("read", c_int64),
        ("out", c_int64),
        ("inputs", c_int64),
        ("outputs", c_int64),
        ("weights", c_void_p),
        ("scales", c_void_p),
        ("bias", c_void_p),
        ("table", c_void_p),
        ("constant", c_double),
        ("activation", c_int64),
        ("gated", c_int64),
        ("adds", c_int64),
        ("centres", c_int64),
        ("finishes", c_int64),
        ("view", c_int64),
        ("layer", c_int64),
        ("skip", c_int64),
        ("heads", c_int64),
        ("reach", c_int64),
    )


class CacheView(Structure):
    """A cache of keys and values, and the slots of it that each row attends to."""

    _fields_ = (
        ("cache", c_void_p),
        ("capacity", c_int64),
        ("stride", c_int64),
        ("next", c_int64),
        ("slots", c_void_p),
        ("first", c_void_p),
        ("count", c_void_p),
        ("record", c_void_p),
        ("longest", c_int64),
    )


class CandidateQuery(Structure):
    """The constraints of a step, and the arrays that receive its candidates."""

    _fields_ = (
        ("total", c_void_p),
        ("banned", c_void_p),
        ("ban_rows", c_void_p),
        ("ban_ids", c_void_p),
        ("banned_count", c_int64),
        ("row_ban_count", c_int64),
        ("forced", c_void_p),
        ("uniform", c_void_p),
        ("temperature", c_double),
        ("top_k", c_int64),
        ("width", c_int64),
        ("parent", c_void_p),
        ("id", c_void_p),
        ("log_prob", c_void_p),
        ("answered", c_int64),
    )


class ThreadTeam(Structure):
    """The threads that share each matmul of one batch."""

    _fields_ = (
        ("size", c_int64),
        ("dismissed", c_int64),
        ("unclaimed", c_int64),
        ("unfinished", c_int64),
        ("task", c_void_p),
        ("job", c_void_p),
        ("alone_until", c_int64),
    )


class Workload(Structure):
    """The rows that a program runs on, the memory that it runs in, and how far it has come."""

    _fields_ = (
        ("rows", c_int64),
        ("ids", c_void_p),
        ("positions", c_void_p),
        ("sentences", c_void_p),
        ("views", CacheView * 2),
        ("query", CandidateQuery),
        ("block", c_int64),
        ("buffers", c_void_p),
        ("scratch", c_void_p),
        ("team", c_void_p),
        ("start", c_int64),
        ("end", c_int64),
        ("operation", c_int64),
    )
