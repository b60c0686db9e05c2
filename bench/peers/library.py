"""numpy's side of `cpu-library` and `linalg`. It prints its version, and then answers each line of JSON with one line.

{"operation": NAME, "inputs": [{"file", "type", "shape"}, ...], "result": FILE} prepares a case and writes its result.
{"seconds": S} runs that case for so long, and gives the best time of one call. It exits with 3 if numpy is absent.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

ABSENT = 3
# Calls are timed in batches of about this many seconds, beside which the clock costs nothing.
SAMPLE = 1e-4

try:
    import numpy as np
except ImportError as error:
    print(f"numpy cannot be imported: {error}", file=sys.stderr)
    sys.exit(ABSENT)

Array = Any
Call = Callable[[], Array]


def product(a: Array, b: Array) -> Call:
    c = np.matmul(a, b)
    return lambda: np.matmul(a, b, out=c)


def linear(x: Array, weights: Array) -> Call:
    return product(x, weights.T)


def softmax_into(x: Array, y: Array) -> Array:
    np.subtract(x, x.max(axis=-1, keepdims=True), out=y)
    np.exp(y, out=y)
    y *= 1 / y.sum(axis=-1, keepdims=True)
    return y


def softmax(x: Array) -> Call:
    y = np.empty_like(x)
    return lambda: softmax_into(x, y)


def attention(q: Array, k: Array, v: Array) -> Call:
    """Causal, with the queries last in the sequence. The heads that share keys go through one product."""
    heads, queries, size = q.shape
    groups, keys, _ = k.shape
    hidden = np.triu(np.full((queries, keys), -np.inf, q.dtype), keys - queries + 1)
    mask = np.tile(hidden, (heads // groups, 1))
    grouped = q.reshape(groups, -1, size)
    scores = np.empty((groups, grouped.shape[1], keys), q.dtype)
    out = np.empty_like(grouped)

    def call() -> Array:
        np.matmul(grouped * size**-0.5, k.transpose(0, 2, 1), out=scores)
        if queries > 1:
            np.add(scores, mask, out=scores)
        return np.matmul(softmax_into(scores, scores), v, out=out)

    return call


def argmax(x: Array) -> Call:
    return x.argmax


def scan(x: Array) -> Call:
    y = np.empty_like(x)
    return lambda: np.cumsum(x, dtype=x.dtype, out=y)


def sort(x: Array, kind: Any = None) -> Call:
    y = np.empty_like(x)

    def call() -> Array:
        np.copyto(y, x)
        y.sort(kind=kind)
        return y

    return call


def stable_sort(x: Array) -> Call:
    return sort(x, "stable")


def channels_last(x: Array, filters: Array) -> Call:
    """numpy has no convolution. This copies the windows to the rows of a matrix, and multiplies that."""
    windows = np.lib.stride_tricks.sliding_window_view(x, filters.shape[:2], (1, 2)).transpose(0, 1, 2, 4, 5, 3)
    rows = np.empty(windows.shape, x.dtype)
    multiply = product(rows.reshape(-1, filters[..., 0].size), filters.reshape(-1, filters.shape[-1]))

    def call() -> Array:
        np.copyto(rows, windows)
        return multiply()

    return call


def channels_first(x: Array, filters: Array) -> Call:
    """The same, with the windows as the columns of a matrix for each image."""
    windows = np.lib.stride_tricks.sliding_window_view(x, filters.shape[2:], (2, 3)).transpose(0, 1, 4, 5, 2, 3)
    columns = np.empty(windows.shape, x.dtype)
    multiply = product(filters.reshape(len(filters), -1), columns.reshape(len(x), filters[0].size, -1))

    def call() -> Array:
        np.copyto(columns, windows)
        return multiply()

    return call


def last_sums(x: Array) -> Call:
    return lambda: x.sum(axis=-1)


def first_sums(x: Array) -> Call:
    return lambda: x.sum(axis=0)


def maximum(x: Array) -> Call:
    return x.max


def add(x: Array, bias: Array) -> Call:
    y = np.empty_like(x)
    return lambda: np.add(x, bias, out=y)


def transpose(x: Array) -> Call:
    y = np.empty(x.shape[::-1], x.dtype)

    def call() -> Array:
        np.copyto(y, x.T)
        return y

    return call


OPERATIONS: list[Callable[..., Call]] = [product, linear, softmax, attention, argmax, scan, sort, stable_sort]
OPERATIONS += [channels_last, channels_first, last_sums, first_sums, maximum, add, transpose]


def prepare(request: dict[str, Any]) -> Call:
    inputs = [np.fromfile(it["file"], it["type"]).reshape(it["shape"]) for it in request["inputs"]]
    call = {it.__name__: it for it in OPERATIONS}[request["operation"]](*inputs)
    np.asarray(call(), np.float64).tofile(request["result"])
    return call


def best_time(call: Call, seconds: float) -> float:
    end = time.perf_counter() + seconds
    best, count = float("inf"), 1
    while time.perf_counter() < end or best == float("inf"):
        start = time.perf_counter()
        for _ in range(count):
            call()
        best = min(best, (time.perf_counter() - start) / count)
        count = max(1, int(SAMPLE / best))
    return best


def main() -> None:
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    print(f"numpy {np.__version__} with {blas['name']} {blas['version']}", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if "operation" in request:
            call = prepare(request)
            print("ready", flush=True)
        else:
            print(best_time(call, request["seconds"]), flush=True)


if __name__ == "__main__":
    main()
