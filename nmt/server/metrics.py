"""What `/metrics` tells Prometheus. Each label takes a fixed set of values, and none comes from a user."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Histogram(
            "nmt_request_seconds",
            "Time to answer. Status 499 means that the client left first.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.queue = Gauge("nmt_queue_requests", "Requests accepted and not yet answered.", registry=registry)
        self.batches = Histogram(
            "nmt_batch_sentences", "Sentences or lines in a batch.", buckets=(1, 2, 4, 8, 16, 32, 64), registry=registry
        )
        self.characters = Counter(
            "nmt_characters", "Characters of source text translated.", ["source", "target"], registry=registry
        )
