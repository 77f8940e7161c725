"""Compares the hits and the time of the exact dense search on the CPU and on a GPU, part by part as a run searches.

The vectors are random, and one passage in a hundred is a duplicate, so that there are ties. The times include building
each part's index, and exclude reading shards and merging the parts. It exits with 1 if any hit differs.
"""

import argparse
import sys
import time

import faiss
import numpy as np

from attrirank.retrieval.dense import Index, can_search_on_gpu

PART_SIZE = 65_536


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=4096)
    parser.add_argument("--dimension", type=int, default=384)
    parser.add_argument("--k", type=int, default=200)
    return parser.parse_args()


def create_part(generator, passage_count, dimension):
    vectors = generator.standard_normal((passage_count, dimension), np.float32)
    targets, sources = generator.integers(passage_count, size=(2, passage_count // 100))
    vectors[targets] = vectors[sources]
    return vectors


def time_search(vectors, queries, k, *, on_gpu, thread_count):
    """Return the seconds and the hits."""
    faiss.omp_set_num_threads(thread_count)
    start = time.perf_counter()
    hits = Index(vectors, on_gpu=on_gpu).search(queries, k)
    return time.perf_counter() - start, hits


def main():
    options = parse_options()
    generator = np.random.default_rng(0)
    queries = generator.standard_normal((options.queries, options.dimension), np.float32)
    thread_count = faiss.omp_get_max_threads()
    devices = {f"CPU, {thread_count} threads": {"on_gpu": False, "thread_count": thread_count}}
    if can_search_on_gpu(options.k):
        devices["GPU, 1 thread (as a GPU actor has)"] = {"on_gpu": True, "thread_count": 1}
        startup_seconds, _ = time_search(queries, queries, options.k, on_gpu=True, thread_count=1)
        print(f"CUDA's start-up, which is not in the table: {startup_seconds:.1f} s")
    else:
        print("No GPU search: it requires faiss-gpu, a GPU, and a k within FAISS's limit")

    total_seconds = dict.fromkeys(devices, 0.0)
    mismatch_counts = dict.fromkeys(devices, 0)
    for first_passage in range(0, options.passages, PART_SIZE):
        vectors = create_part(generator, min(PART_SIZE, options.passages - first_passage), options.dimension)
        cpu_hits = None
        for name, settings in devices.items():
            seconds, hits = time_search(vectors, queries, options.k, **settings)
            cpu_hits = cpu_hits or hits
            total_seconds[name] += seconds
            mismatch_counts[name] += np.count_nonzero(np.concatenate(hits) != np.concatenate(cpu_hits))

    print(f"{options.passages:,} passages, {options.queries:,} queries, dimension {options.dimension}, k {options.k}\n")
    print("| Device | Seconds | Queries per second | Hits whose passage or score differs from the CPU's |")
    print("|---|---|---|---|")
    for name, seconds in total_seconds.items():
        print(f"| {name} | {seconds:.2f} | {options.queries / seconds:,.0f} | {mismatch_counts[name]} |")
    sys.exit(1 if any(mismatch_counts.values()) else 0)


if __name__ == "__main__":
    main()
