"""What `/metrics` reports to Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_SENTENCES_BUCKETS = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    """The metrics of one server. Each label takes a fixed set of values, and none comes from a user."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.request_seconds = Histogram(
            "nmt_request_seconds",
            "Time to answer. Status 499 means that the client left first.",
            ["route", "status"],
            buckets=_SECONDS_BUCKETS,
            registry=self.registry,
        )
        self.queue_requests = Gauge(
            "nmt_queue_requests", "Requests accepted and not yet answered.", registry=self.registry
        )
        self.waiting_requests = Gauge(
            "nmt_waiting_requests", "Requests that wait for room to be accepted.", registry=self.registry
        )
        self.buffered_bytes = Gauge(
            "nmt_buffered_bytes", "Bytes of bodies, replies and translated files.", registry=self.registry
        )
        self.batch_sentences = Histogram(
            "nmt_batch_sentences",
            "Sentences in a batch, each time that some join it.",
            buckets=_SENTENCES_BUCKETS,
            registry=self.registry,
        )
        self.loaded_models = Gauge("nmt_loaded_models", "Models in memory.", registry=self.registry)
        self.model_bytes = Gauge(
            "nmt_model_bytes", "Bytes that count towards the limit on the models' memory.", registry=self.registry
        )
        self.model_loads = Counter("nmt_model_loads", "Models loaded on demand.", registry=self.registry)
        self.model_failures = Counter(
            "nmt_model_failures", "Downloads and loads of models that failed.", registry=self.registry
        )
        self.characters = Counter(
            "nmt_characters", "Characters of source text translated.", ["source", "target"], registry=self.registry
        )
