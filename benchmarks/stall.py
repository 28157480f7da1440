"""Whether any request or client can stall `nmt serve` (Linux). It starts the server itself, on loopback.

    python -m benchmarks.stall --model MODEL

It fuzzes every route, one request at a time. It then keeps the slowest requests in flight, while it times `/health` and
a sentence. Last, it measures the server's memory with clients that stall. The exit status is 1 if a request got a 500,
or if a target was missed.
"""

import argparse
import json
import multiprocessing
import os
import socket
import string
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from itertools import cycle, product

import psutil

from benchmarks.fuzzing import SIZES, Fuzzer, Request, http, post_file, post_json
from benchmarks.serve import HEALTH, request_for, serving, spread

HEALTH_SECONDS, SENTENCE_SECONDS, STALLED_MEGABYTES = 0.5, 2, 350
SENTENCE = request_for("A man in a blue shirt is standing on a ladder and cleaning a window.")
# Common words get translations that have to be forced in, and some of those are long.
GLOSSARY = "\n".join(["a\tKatze", "dog\tMaus", "Anna\tMaria", f"the\t{'Begriff ' * 20}", f"runs\t{'Begriff ' * 120}"])


def known_requests():
    """Requests that have been slow, or still are the slowest of their kind. They are always among those in flight."""
    words = ["".join(letters) for letters in product(string.ascii_lowercase, repeat=3)][:9000]
    texts = {".": "." * 99_000, "?!": "?!" * 49_500, "`a``": "`a``" * 25_000}
    texts["abc {abc} "] = "".join(f"{word} {{{word}}} " for word in words)
    for unit, text in texts.items():
        for size in SIZES[:3]:
            yield Request(f"/translate, {unit!r} repeated", size, request_for(text[:size]))
    for name, unit in ("a.md", "*a* "), ("a.html", "<a "), ("a.txt", "."), ("a.html", "<b>a</b>"):
        content = (unit * (SIZES[3] // len(unit))).encode()
        data = post_file("/translate_file", name, content, source="en", target="de")
        yield Request(f"/translate_file, {name}, {unit!r} repeated", SIZES[3], data)


def exchange(port, data, timeout=60):
    """The status, the body and the seconds of one request. The status is None if the client gave up."""
    began = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port), timeout) as connection:
        try:
            connection.sendall(data)
            reply = HTTPResponse(connection)
            reply.begin()
            return reply.status, reply.read(), time.perf_counter() - began
        except (TimeoutError, ConnectionError):
            return None, b"", time.perf_counter() - began


def memory(process):
    """The megabytes of the server, and those of its worker processes."""
    workers = 0
    for child in process.children():
        with suppress(psutil.Error):
            workers += child.memory_info().rss
    return process.memory_info().rss / 1e6, workers / 1e6


class Probe(threading.Thread):
    """Sends one request over and over while it is entered, and notes the seconds of each."""

    def __init__(self, port, data):
        super().__init__()
        self.port, self.data, self.seconds, self.done = port, data, [], threading.Event()

    def run(self):
        while not self.seconds or not self.done.wait(0.05):
            status, _, seconds = exchange(self.port, self.data)
            self.seconds.append(seconds if status == 200 else float("inf"))

    def __enter__(self):
        self.start()
        return self.seconds

    def __exit__(self, *_):
        self.done.set()
        self.join()


def fuzz(port, count, seed, patience, sizes):
    """The slowest requests of each size, and whether all ended well. A request is given up after `patience`."""
    paths = json.loads(exchange(port, http("GET", "/openapi.json"))[1])["paths"]
    routes = [(verb.upper(), path) for path, verbs in paths.items() for verb in verbs] + [("GET", "/metrics")]
    glossary = {"name": "a", "source_lang": "en", "target_lang": "de", "entries": GLOSSARY}
    fuzzer = Fuzzer(seed, routes, json.loads(exchange(port, post_json("/v2/glossaries", glossary))[1])["glossary_id"])
    statuses, slowest, worst_health = Counter(), [], 0
    for size in sizes:
        results = []
        for request in fuzzer.requests(size, count):
            with Probe(port, HEALTH) as health:
                status, _, seconds = exchange(port, request.data, patience)
            statuses[status or "given up"] += 1
            if status == 500:
                print(f"  500 for {request.description}")
            results.append((max(health), seconds, request))
        # Half are those that took longest, and half those that held `/health` up most.
        chosen = sorted(results, key=lambda result: result[1])[-3:] + sorted(results, key=lambda result: result[0])[-3:]
        for health, seconds, request in dict.fromkeys(chosen):
            print(f"  {size:,}: {seconds:.1f} s, /health {1000 * health:.0f} ms: {request.description[:150]}")
            worst_health = max(worst_health, health)
            slowest.append(request)
    print(f"Fuzzing: outcomes {dict(statuses)}; slowest /health {1000 * worst_health:.0f} ms", flush=True)
    return slowest, not statuses[500]


def timed_probes(title, port, process, seconds):
    """Time `/health` and a sentence for a while. Returns whether both met their targets, and the server's peak MB."""
    peaks = []
    with Probe(port, HEALTH) as health, Probe(port, SENTENCE) as sentence:
        for _ in range(max(1, int(4 * seconds))):
            time.sleep(0.25)
            peaks.append(memory(process))
    server, workers = map(max, zip(*peaks, strict=True))
    print(f"{title}: {server:,.0f} MB in the server, {workers:,.0f} MB in workers")
    for name, taken in ("/health", health), ("a sentence", sentence):
        print(f"  {name}: {spread(taken)}; slowest {1000 * max(taken):,.0f} ms", flush=True)
    return max(health) < HEALTH_SECONDS and max(sentence) < SENTENCE_SECONDS, server


def send_until(deadline, port, requests, clients):
    """For each size, `clients` clients send these requests over and over. They leave when the time is up."""

    def client(turns):
        while (left := deadline - time.monotonic()) > 0:
            exchange(port, next(turns).data, left)

    for size in {request.size for request in requests}:
        turns = cycle([request for request in requests if request.size == size])
        for _ in range(clients):
            threading.Thread(target=client, args=[turns]).start()


def with_requests_in_flight(port, process, requests, clients, seconds):
    """The load comes from another process, so that it does not hold up the probes in this one."""
    arguments = (time.monotonic() + seconds, port, requests, clients)
    load = multiprocessing.get_context("fork").Process(target=send_until, args=arguments)
    load.start()
    count = clients * len({request.size for request in requests})
    is_met, _ = timed_probes(f"With {count} slow requests in flight", port, process, seconds)
    load.join()
    return is_met


def with_stalled_clients(port, process, count, seconds):
    """Clients stop in their headers, stop a byte before the end of a body, or never read a download."""
    upload = post_file("/translate_file", "a.txt", b"a" * SIZES[3], source="de", target="de")
    address = json.loads(exchange(port, upload)[1])["translatedFileUrl"].removeprefix("http://localhost")
    kinds = {
        "in their headers": b"GET /health HTTP/1.1\r\nA: " + b"a" * 99_000,
        "in a body of 5 MB": http("POST", "/translate", b" " * 5_000_000)[:-1],
        "in a download of 5 MB": http("GET", address),
    }

    def stall(connection, data):
        with suppress(OSError):
            connection.sendall(data)

    idle, _ = memory(process)
    print(f"Before any client stalls: {idle:,.0f} MB")
    is_met = True
    for kind, data in kinds.items():
        with ExitStack() as stack:
            for _ in range(count):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), seconds))
                threading.Thread(target=stall, args=[connection, data], daemon=True).start()
            is_quick, peak = timed_probes(f"With {count} clients stalled {kind}", port, process, seconds)
            is_met &= is_quick and peak - idle < STALLED_MEGABYTES
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", required=True, help="one that translates English to German")
    parser.add_argument("--requests", type=int, default=60, help="to fuzz with, of each size")
    parser.add_argument("--sizes", type=int, nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--patience", type=float, default=3, help="seconds for which a fuzzed request is followed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--clients", type=int, default=8, help="that send slow requests, for each size")
    parser.add_argument("--stalled", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=40, help="of each measurement")
    parser.add_argument("--no-limits", action="store_true", help="only report, since a tiny run's times are noise")
    given = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder  # The server keeps the fuzzer's glossaries there.
        with serving(given.model, None) as (pid, clients):
            slowest, is_sound = fuzz(clients.port, given.requests, given.seed, given.patience, given.sizes)
            slowest += [request for request in known_requests() if request.size in given.sizes]
            is_met = with_requests_in_flight(clients.port, psutil.Process(pid), slowest, given.clients, given.seconds)
        if given.stalled:
            with serving(given.model, None) as (pid, clients):
                is_met &= with_stalled_clients(clients.port, psutil.Process(pid), given.stalled, given.seconds)
    sys.exit(not is_sound or not (is_met or given.no_limits))


if __name__ == "__main__":
    main()
