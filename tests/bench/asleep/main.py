# SPDX-License-Identifier: BSD-3-Clause
"""The CPU that an idle echo_server takes, on each kind of port. It fails above the port's limit."""
import argparse
import pathlib
import statistics
import sys
import time

import harness
import network
import veth
from support import ip

ROUNDS = 3
SETTLE_SECONDS, SECONDS = 1, 5
# Each port's limit is in percent of a CPU. Nothing can wake a queue of net_memif, so it naps.
PORTS = {
    "model,tap=tap0": 0.1,
    "dpdk:net_af_packet0,iface=near": 0.1,
    "dpdk:net_memif0,role=server,socket=memif": 2,
}


def cpu_ns(process):
    threads = pathlib.Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


def percent_of_a_cpu(bench, port):
    words = [harness.built("apps/examples/echo_server"), port, f"{veth.NEAR}/24", 1]
    with veth.running(bench, words) as server:
        time.sleep(SETTLE_SECONDS)
        before, start = cpu_ns(server), time.monotonic_ns()
        time.sleep(SECONDS)
        percent = 100 * (cpu_ns(server) - before) / (time.monotonic_ns() - start)
        if server.poll() is not None:
            sys.exit(f"echo_server stopped early on {port}")
    return percent


def main():
    argparse.ArgumentParser(prog="./dev bench asleep", description=__doc__).parse_args()
    with harness.open_bench(quick=False) as bench:
        network.sysctl("ipv6/conf/default/disable_ipv6", 1)  # Or Linux would solicit routers.
        network.add_veth("near", "far")
        ip("tuntap add tap0 mode tap")
        for name in "far", "tap0":
            ip(f"link set {name} up")
        samples = bench.alternate(ROUNDS, PORTS, lambda port: percent_of_a_cpu(bench, port))
    medians = {port: statistics.median(samples[port]) for port in PORTS}
    for port, median in medians.items():
        print(f"{port}: {median:.3f}% of a CPU, the median of {ROUNDS} runs of {SECONDS} s")
    return harness.exit_status([medians[port] <= limit for port, limit in PORTS.items()])


if __name__ == "__main__":
    sys.exit(main())
