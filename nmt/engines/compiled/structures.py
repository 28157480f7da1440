"""The constants and structures of the core, field for field as `core/core.h` and `core/search.h` explain them."""

from ctypes import Structure, c_double, c_float, c_int64, c_void_p
from enum import IntEnum

GROUP = 64  # This many inputs of a matmul share a scale. Every row is padded to whole groups.
LANES = 8  # A vector holds this many floats.
CACHE_LINE_BYTES = 64
QUANTIZED_GROUP_BYTES = GROUP + 12  # This is the size of the core's `Quantized`.

ACTIVATIONS = [None, "relu", "swish", "gelu", "gelu_tanh"]  # An activation's index is its number in the core.

# These are the indices of `Workload.views`.
TARGET = 0
SOURCE = 1

NONE = -1  # This stands for no node, or no id.
CANDIDATE_BYTES = 24  # This is the size of the core's `Candidate`.


class OperationKind(IntEnum):
    """The operations that the core has."""

    EMBED = 0
    NORM = 1
    MATMUL = 2
    STORE_KV = 3  # It writes keys and values to a cache.
    ATTEND = 4
    MIX = 5  # It averages the probabilities of an ensemble.
    ADVANCE = 6  # It takes one step of each sentence's search.
    PICK = 7  # It takes the log-probability of a label.
    RECUR = 8  # It takes a step of an SSRU.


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
        ("zero_start", c_int64),
        ("centres", c_int64),
        ("finishes", c_int64),
        ("view", c_int64),
        ("layer", c_int64),
        ("skip", c_int64),
        ("heads", c_int64),
        ("reach", c_int64),
        ("gates", c_int64),
    )


class Cache(Structure):
    """The keys and values of every token."""

    _fields_ = (
        ("words", c_void_p),
        ("stride", c_int64),
        ("layer_stride", c_int64),
    )


class CacheView(Structure):
    """The slots of the cache that each row attends to."""

    _fields_ = (
        ("slots", c_void_p),
        ("first", c_void_p),
        ("count", c_void_p),
        ("record", c_void_p),
        ("longest", c_int64),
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
        ("cache", Cache),
        ("views", CacheView * 2),
        ("search", c_void_p),
        ("labels", c_void_p),
        ("log_probs", c_void_p),
        ("states", c_void_p),
        ("block", c_int64),
        ("buffers", c_void_p),
        ("scratch", c_void_p),
        ("team", c_void_p),
        ("start", c_int64),
        ("end", c_int64),
        ("operation", c_int64),
    )


class Node(Structure):
    """One token of a source or a hypothesis."""

    _fields_ = (
        ("parent", c_int64),
        ("references", c_int64),
        ("id", c_int64),
        ("position", c_int64),
        ("log_prob", c_float),
        ("total", c_float),
    )


class Settings(Structure):
    """The options of a search."""

    _fields_ = (
        ("beam", c_int64),
        ("width", c_int64),
        ("n_best", c_int64),
        ("lookahead", c_int64),
        ("margin", c_double),
        ("penalties", c_void_p),
        ("banned", c_void_p),
        ("blank", c_void_p),
        ("banned_count", c_int64),
        ("blank_count", c_int64),
        ("eos", c_int64),
        ("unk", c_int64),
        ("min_length", c_int64),
        ("no_repeat_ngram", c_int64),
        ("top_k", c_int64),
        ("temperature", c_double),
    )


class Voting(Structure):
    """A sentence's datastore, and the rule by which its keys vote."""

    _fields_ = (
        ("keys", c_void_p),
        ("values", c_void_p),
        ("log_probs", c_void_p),
        ("trust", c_void_p),
        ("rows", c_int64),
        ("mean", c_void_p),
        ("scale", c_void_p),
        ("temperature", c_double),
        ("min_cosine", c_double),
        ("max_share", c_double),
        ("tolerance", c_double),
    )


class Sentence(Structure):
    """The search for one request."""

    _fields_ = (
        ("settings", c_void_p),
        ("source", c_void_p),
        ("forced", c_void_p),
        ("source_length", c_int64),
        ("prompt_length", c_int64),
        ("forced_length", c_int64),
        ("cap", c_int64),
        ("uniform", c_void_p),
        ("beams", c_void_p),
        ("finished", c_void_p),
        ("voting", c_void_p),
        ("source_node", c_int64),
        ("beam_count", c_int64),
        ("finished_count", c_int64),
        ("had_unknown_beam", c_int64),
        ("is_done", c_int64),
    )


class Search(Structure):
    """The sentences of a running batch, and the nodes that they take from."""

    _fields_ = (
        ("sentences", c_void_p),
        ("sentence_count", c_int64),
        ("nodes", c_void_p),
        ("first_free", c_int64),
        ("untouched", c_int64),
        ("used", c_int64),
        ("max_used", c_int64),
        ("turn", c_int64),
    )
