"""The throughput, start-up time and GPU usage of the work that one stage did in one attempt."""

from collections import Counter, defaultdict

from attrirank.models.gpu_usage import GpuUsage
from attrirank.storage.shards import Shard

MEASUREMENT_KEYS = (
    "startup_seconds",
    "rows_per_second",
    "row_unit",
    "tokens_per_second",
    "gpu_utilization",
    "gpu_peak_memory_bytes",
)


class StageMeasurements:
    """Sums up a stage's finished tasks and pools."""

    def __init__(self) -> None:
        self._row_counts: Counter[str] = Counter()
        self._shards: dict[str, list[Shard]] = defaultdict(list)
        self._startup_seconds = 0.0
        self._max_pool_size = 1
        self._gpu_usages: list[GpuUsage] = []

    def add_shard(self, shard: Shard, unit: str, row_count: int) -> None:
        """Count a shard that was computed from `row_count` rows of the kind `unit`, such as questions."""
        self._row_counts[unit] += row_count
        self._shards[unit].append(shard)

    def add_pool(self, startup_seconds: float, gpu_usages: list[GpuUsage]) -> None:
        """Count a pool, with one entry in `gpu_usages` for each worker."""
        self._startup_seconds += startup_seconds
        self._max_pool_size = max(self._max_pool_size, len(gpu_usages))
        self._gpu_usages += [usage for usage in gpu_usages if usage.sample_count]

    def summarize(self, stage_seconds: float) -> dict[str, float | str]:
        """The keys that the manifest gets. Rates are over the stage's wall time, less the start-up of its pools."""
        worker_seconds = {unit: sum(shard.receipt.seconds for shard in shards) for unit, shards in self._shards.items()}
        token_count = sum(shard.receipt.counts.get("tokens", 0) for shards in self._shards.values() for shard in shards)
        # Fits can run beside other stages, so the stage's own wall time may be shorter than they took.
        seconds = max(stage_seconds - self._startup_seconds, sum(worker_seconds.values()) / self._max_pool_size)
        summary: dict[str, float | str] = {"startup_seconds": round(self._startup_seconds, 1)}
        if self._row_counts and seconds > 0:
            unit = max(self._row_counts, key=worker_seconds.__getitem__)
            summary |= {"rows_per_second": round(self._row_counts[unit] / seconds, 4), "row_unit": unit}
            if token_count:
                summary["tokens_per_second"] = round(token_count / seconds, 1)
        if usages := self._gpu_usages:
            utilization = sum(usage.utilization_sum for usage in usages) / sum(usage.sample_count for usage in usages)
            summary["gpu_utilization"] = round(utilization, 3)
            summary["gpu_peak_memory_bytes"] = max(usage.peak_memory_bytes for usage in usages)
        return summary
