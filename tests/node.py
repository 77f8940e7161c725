"""A worker node of one CPU, given a head, GPUs and a folder. `ray start` refuses to join a Ray that is on loopback."""

import sys
import time

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    shares = {"num_cpus": 1, "num_gpus": int(sys.argv[2]), "object_store_memory": 100_000_000}
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
    node = Node(
        RayParams(gcs_address=sys.argv[1], node_ip_address="127.0.0.1", temp_dir=sys.argv[3], **shares, **ports),
        head=False,
    )
    print("started", flush=True)
    while node.remaining_processes_alive():
        time.sleep(1)
