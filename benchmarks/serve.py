"""Time `nmt serve` against the library, and overload it (Linux). It starts the server itself, on loopback.

The load comes from bare sockets in this process, so that it takes little of the cores that it shares with the server.
"""

import argparse
import json
import os
import re
import selectors
import socket
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import nmt
from nmt.text.lines import read_lines

CLIENTS = 32
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
MOST_CONNECTIONS = 900
LANGUAGES = {"source": "en", "target": "de"}
ROWS = ["throughput", "lone", "document", "overload"]


def request_for(text):
    body = json.dumps({"q": text} | LANGUAGES)
    head = (
        f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    return f"{head}\r\n\r\n{body}".encode()


class Clients:
    """Keep-alive connections, as many as there are requests in flight."""

    def __init__(self, port):
        self.port, self.idle, self.waiting, self.selector = port, [], {}, selectors.DefaultSelector()

    def send(self, request, label=None):
        if not self.idle:
            if len(self.waiting) == MOST_CONNECTIONS:
                sys.exit(f"The server has left {MOST_CONNECTIONS} requests unanswered.")
            self.idle.append(socket.create_connection(("127.0.0.1", self.port)))
            self.selector.register(self.idle[-1], selectors.EVENT_READ)
        connection = self.idle.pop()
        self.waiting[connection] = label, time.perf_counter(), bytearray()
        connection.sendall(request)

    def replies(self, timeout=60):
        """The label, status, body and seconds of each reply that is complete."""
        found = []
        for (connection, *_), _ in self.selector.select(timeout):
            if connection not in self.waiting:  # The server has closed it for lying idle.
                self.selector.unregister(connection)
                self.idle.remove(connection)
                connection.close()
                continue
            label, began, received = self.waiting[connection]
            received += connection.recv(65536) or sys.exit("The server closed a connection without answering.")
            head, ended, body = received.partition(b"\r\n\r\n")
            if ended and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
                del self.waiting[connection]
                self.idle.append(connection)
                found.append((label, int(head[9:12]), body, time.perf_counter() - began))
        return found

    def in_turn(self, requests, clients):
        """Each client sends its next request once it has its answer. Returns the seconds of each."""
        remaining, seconds = iter(requests), []
        while True:
            for request in islice(remaining, clients - len(self.waiting)):
                self.send(request)
            if not self.waiting:
                return seconds
            for _, status, body, taken in self.replies():
                assert status == 200, body
                seconds.append(taken)


@contextmanager
def serving(model, threads):
    command = [sys.executable, "-m", "nmt", "serve", "--model", model, "--port", "0"]
    command += ["--threads", str(threads)] if threads else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while not (port := re.search(r"Listening on http://127.0.0.1:(\d+)", said)):
                said += server.stderr.readline() or sys.exit(said)
            yield server.pid, Clients(int(port[1]))
        finally:
            server.terminate()


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def spread(seconds):
    ordered = sorted(seconds)
    median, worst = ordered[len(ordered) // 2], ordered[len(ordered) * 99 // 100]
    return f"median {1000 * median:,.1f} ms, 99th percentile {1000 * worst:,.1f} ms, of {len(ordered):,}"


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def throughput(clients, requests, lines, translate, rounds):
    rates, seconds = [], []
    for _ in range(rounds):
        _, batch = timed(translate, lines)
        taken, served = timed(clients.in_turn, requests, CLIENTS)
        rates.append((len(lines) / batch, len(lines) / served, batch / served))
        seconds += taken
    batch, served, share = map(statistics.median, zip(*rates, strict=True))
    shares = ", ".join(f"{share:.0%}" for *_, share in rates)
    print(f"{CLIENTS} clients: {served:,.1f} sentences/s; in one batch: {batch:,.1f}; share {share:.0%} ({shares})")
    print(f"  a request: {spread(seconds)}")


def lone(clients, requests, lines, translate):
    library, served = [], []
    for request, line in zip(requests, lines, strict=True):
        library.append(timed(translate, [line])[1])
        served += clients.in_turn([request], 1)
    ratio = statistics.median(ours / call for ours, call in zip(served, library, strict=True))
    print(f"A lone request: {ratio:.2f} times the library call\n  request: {spread(served)}\n  call: {spread(library)}")


def beside_a_document(clients, requests, lines):
    """One client sends sentences for as long as another waits for all of them as one text."""
    clients.send(request_for("\n".join(lines)), "document")
    remaining, seconds = cycle(requests), {"document": [], "sentence": []}
    while not seconds["document"] or clients.waiting:
        if len(clients.waiting) == 1 and not seconds["document"]:
            clients.send(next(remaining), "sentence")
        for label, status, body, taken in clients.replies():
            assert status == 200, body
            seconds[label].append(taken)
    [document], sentences = seconds.values()
    print(f"Beside a document that took {document:.1f} s: {spread(sentences)}; slowest {1000 * max(sentences):,.0f} ms")


def overload(clients, requests, expected, pid, duration):
    """Requests arrive at twice the rate that the server bears, whether or not earlier ones have been answered.

    That rate is measured first. Should the machine speed up, two requests are still sent for each translation.
    """
    rate = 2 * len(requests) / timed(clients.in_turn, requests, CLIENTS)[1]
    outcomes, seconds, memory = Counter(), {200: [], 429: [], "health": []}, []
    began, sent, checks = time.perf_counter(), 0, 0
    while (now := time.perf_counter() - began) < duration or clients.waiting:
        due = max(now * rate, 2 * outcomes[200])
        while now < duration and sent < due and len(clients.waiting) < MOST_CONNECTIONS - 100:
            clients.send(requests[sent % len(requests)], sent % len(requests))
            sent += 1
        if checks < 2 * now < 2 * duration:
            clients.send(HEALTH, "health")
            memory.append(megabytes(pid, "VmRSS"))
            checks += 1
        time.sleep(0.004)
        for label, status, body, taken in clients.replies(0):
            kind = label if (label, status) == ("health", 200) else status
            wrong = kind == 200 and json.loads(body) != {"translatedText": expected[label]}
            outcomes["wrong" if wrong else kind] += 1
            seconds.setdefault(kind, []).append(taken)
    drained, after = now - duration, clients.in_turn(requests[:20], 1)
    print(f"Overload: {sent:,} requests in {duration} s, of {rate * duration:,.0f} due; outcomes {dict(outcomes)}")
    for kind, taken in seconds.items():
        if taken:
            print(f"  {kind}: {spread(taken)}; slowest {1000 * max(taken):,.0f} ms")
    print("  MB at each tenth:", *(f"{memory[len(memory) * tenth // 10 - 1]:.0f}" for tenth in range(1, 11)))
    print(f"  The queue was empty {drained:.2f} s after the load ended. Then: {spread(after)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--text", help="English sentences. Default: Multi30k's test set, under NMT_CORPORA.")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--seconds", type=int, default=600, help="Of the overload.")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS[:-1])
    given = parser.parse_args()
    text = given.text or Path(
        os.environ.get("NMT_CORPORA") or sys.exit("Give --text."), "multi30k/test_2016_flickr.en.gz"
    )
    lines = list(islice(read_lines(Path(text)), given.sentences))
    requests = list(map(request_for, lines))
    translator = nmt.Translator.load(given.model, threads=given.threads)

    def translate(lines, **options):
        return translator.translate(lines, quiet=True, **LANGUAGES, **options)

    with serving(given.model, given.threads) as (pid, clients):
        translate(lines[:CLIENTS])
        clients.in_turn(requests[:CLIENTS], CLIENTS)
        if "throughput" in given.rows:
            throughput(clients, requests, lines, translate, given.rounds)
        if "lone" in given.rows:
            lone(clients, requests[:100], lines[:100], translate)
        if "document" in given.rows:
            beside_a_document(clients, requests, lines)
        if "overload" in given.rows:
            overload(clients, requests, translate(lines), pid, given.seconds)
        print(f"The server's peak memory: {megabytes(pid, 'VmHWM'):.0f} MB")


if __name__ == "__main__":
    main()
