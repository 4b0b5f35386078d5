# SPDX-License-Identifier: BSD-3-Clause
"""txgen as a tester, with a Linux router as the device: --rx-port, search, and header fields."""
import os
import pathlib
import re
import signal
import socket
import struct
import subprocess
import xml.etree.ElementTree
from socket import AF_INET, AF_INET6

import network
import support
from network import EDGE, HOST, ROUTER
from support import LINUX, OURS, TIMEOUT, TXGEN, ip

EDGE_MAC = "02:00:00:00:00:02"
IP_RECVTTL = 12
# A loaded machine can only add delay and lose frames, so a measurement gets this many tries.
TRIES = 3


class Router(network.NetworkTestCase):
    """Both of txgen's ports are in this namespace, which forwards between them."""

    def route(self, link=network.af_packet_link):
        self.connect(link)
        network.add_veth("back", "uplink")
        network.bring_up("uplink", ROUTER)
        for interface in EDGE, "uplink":
            network.sysctl(f"ipv4/conf/{interface}/forwarding", 1)
        self.through = [*self.port, "--ip", OURS[AF_INET], "--gateway", LINUX[AF_INET],
                        "--rx-port=dpdk:net_af_packet1,iface=back", f"--rx-ip={HOST[AF_INET]}/24"]

    def assert_measures(self, measure, expected, tolerance):
        found = []
        while len(found) < TRIES and not any(abs(x / expected - 1) < tolerance for x in found):
            found.append(measure())
        self.assertAlmostEqual(found[-1] / expected, 1, delta=tolerance, msg=found)

    def test_search_finds_the_rate_of_a_token_bucket(self):
        self.route()
        # The bucket and the queue hold 40 ms, so a trial of 1.5 s passes 2.7% more than the rate.
        network.run("tc qdisc add dev uplink root stab overhead 24 "
                    "tbf rate 20mbit burst 90000 limit 10000")

        def measure():
            report = self.succeed("search", *self.through, "--frame-size=1518", "-l", 1.5,
                                  "--rate=40Mbps")
            (row,) = report["results"]
            self.assertAlmostEqual(row["wire_bits_per_s"] / row["frames_per_s"], 8 * 1538, 2)
            self.assertEqual(row["trials"], len(row["history"]))
            self.assertFalse(row["history"][0]["passed"])
            self.assertGreater(row["latency_us"]["p50"], 0)
            return row["wire_bits_per_s"] if row["limited_by"] == "device" else 0

        self.assert_measures(measure, 20e6, 0.04)

    def test_a_known_delay_comes_out_as_latency(self):
        self.route(network.model_link)
        ip(f"link set {EDGE} address {EDGE_MAC}")
        self.through[0] += ",delay=1s"

        def measure():
            report = self.succeed("udp", *self.through, "--dst-mac", EDGE_MAC, "--frame-size=64",
                                  "--count=100", "--rate=200pps", "--max-loss=0")
            self.assertEqual((report["received"], report["lost"]), (100, 0))
            self.assertGreater(report["latency_us"]["p50"], 996_000)
            self.assertTrue(0 < report["jitter_us"] < report["latency_us"]["max"] - 996_000)
            return report["latency_us"]["p50"]

        self.assert_measures(measure, 1e6, 0.02)

    def test_loss_is_what_the_router_dropped(self):
        self.route()
        self.add_loss(10)
        run = self.start("udp", *self.through, "--count=60", "--rate=1kpps", "--flows=7",
                         "--max-loss=0", "--json").wait()
        dropped, _ = network.take_drop_counts()
        self.assertEqual((run.report["received"], run.report["lost"]), (60 - dropped, dropped))
        self.assertEqual(run.status, 3 if dropped else 0)

    def test_search_names_a_path_that_is_not_there(self):
        self.route()
        network.sysctl(f"ipv4/conf/{EDGE}/forwarding", 0)
        self.fail_with("nothing has arrived at --rx-port", "search", *self.through, "--timeout=1")

    def test_udp_warns_if_nothing_arrives(self):
        self.route()
        report = self.succeed("udp", *self.through, "--count=1", "--ttl=1")
        self.assertRegex(" ".join(report["warnings"]), "nothing arrived at --rx-port")


class HowTo(network.NetworkTestCase):
    def test_the_manuals_router_forwards_each_datagram_once(self):
        page = (pathlib.Path(__file__).parents[2] / "docs/test-a-device.md").read_text()
        router, ports, load, _ = re.findall(r"```sh\n(.*?)```", page, re.S)
        unshare, router = router[router.index("unshare"):].split("\n", 1)
        path = f"{os.path.dirname(TXGEN)}:{os.environ['PATH']}"
        run = subprocess.run([*unshare.split(), "-ec", router + ports + load], text=True,
                             capture_output=True, timeout=TIMEOUT, env=dict(os.environ, PATH=path))
        self.assertRegex(run.stdout, r"accepted, [1-9]\d* received, .* 0 duplicated", run.stderr)
        self.assertRegex(run.stdout, r"(?m)^Latency")


class Search(network.NetworkTestCase):
    def test_it_says_when_txgen_was_the_limit(self):
        chart = self.folder / "search.svg"
        self.need("gnuplot")
        run = self.start("search", "--port=model,speed=0", "--frame-size=64,512", "-l", 0.2,
                         "--max-loss=100%", "--plot", chart).wait()
        self.assertEqual(run.status, 0, run.stderr)
        for size in 64, 512:
            self.assertRegex(run.stdout, rf"(?m)^ *{size} .* txgen's sender$")
            self.assertIn(f"at {size} bytes the limit was txgen itself", run.stderr)
        words = "".join(xml.etree.ElementTree.parse(chart).getroot().itertext())
        self.assertEqual(words.count("limited by txgen's sender"), 2)

    def test_equal_weights_are_a_mix_and_duplicates_are_named(self):
        report = self.succeed("search", "--port=model,dup=50%,seed=1", "--frame-size=64:1,128:1",
                              "-l", 0.1, "--rate=1kpps", "--max-loss=100%")
        self.assertEqual([row["frame_size"] for row in report["results"]], [96])
        self.assertRegex(" ".join(report["warnings"]), "arrived more than once")

    def test_a_wire_that_always_loses_has_no_throughput(self):
        run = self.start("search", "--port=model,loss=60%,seed=1", "--frame-size=64", "-l", 0.2,
                         "--rate=200pps", "--json").wait()
        self.assertEqual(run.status, 3, run.stdout)
        self.assertEqual(run.report["results"][0]["frames_per_s"], 0)


class PacketSocket(network.NetworkTestCase):
    def test_what_a_full_receive_ring_drops_is_the_receivers_own_loss(self):
        self.connect(network.af_packet_link)
        server = self.serve(*self.port, "--ip", OURS[AF_INET])
        to_server = ["udp", "--port=kernel", "-H", OURS[AF_INET].split("/")[0]]
        self.succeed(*to_server, "--count=1")
        support.wait_until(lambda: "lladdr" in network.run("ip neighbour show 192.0.2.1"))
        server.process.send_signal(signal.SIGSTOP)
        self.succeed(*to_server, "--count=10000", "-m18")
        server.process.send_signal(signal.SIGCONT)
        server.process.terminate()
        self.assertGreater(self.success(server)["rx_missed"], 0)


class Headers(network.NetworkTestCase):
    def setUp(self):
        super().setUp()
        self.connect(network.model_link)
        ip("link set lo up")

    def ours(self, family):
        return [*self.port, "--ip", OURS[family]]

    def test_ttl_and_dscp_of_datagrams(self):
        for family, level, options in (
                (AF_INET, socket.IPPROTO_IP, (IP_RECVTTL, socket.IP_RECVTOS)),
                (AF_INET6, socket.IPPROTO_IPV6,
                 (socket.IPV6_RECVHOPLIMIT, socket.IPV6_RECVTCLASS))):
            sink = self.enter(socket.socket(family, socket.SOCK_DGRAM))
            sink.settimeout(TIMEOUT)
            sink.bind((LINUX[family], 5001))
            for option in options:
                sink.setsockopt(level, option, 1)
            for port, name, dscp in ((self.ours(family), "EF", 46),
                                     (["--port=kernel"], "af21", 18)):
                with self.subTest(port):
                    self.succeed("udp", *port, "-H", LINUX[family], "--count=1", "--ttl=9",
                                 "--dscp", name)
                    fields = [data[0] for _, _, data in sink.recvmsg(2000, 100)[1]]
                    self.assertEqual(sorted(fields), [9, dscp << 2])

    def test_ttl_and_dscp_of_segments(self):
        tap = self.enter(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x800)))
        tap.settimeout(TIMEOUT)
        tap.bind((EDGE, 0x800))
        self.fail_with("refused", *self.ours(AF_INET), "-H", LINUX[AF_INET], "--ttl=200",
                       "--dscp=CS6")
        self.assertEqual(struct.unpack_from("!xB6xBB", tap.recv(2000)), (48 << 2, 200, 6))

    def test_groups_reach_linux(self):
        for family, group in ((AF_INET, "239.1.2.3"), (AF_INET, "192.0.2.255"),
                              (AF_INET, "255.255.255.255"), (AF_INET6, "ff05::1234")):
            with self.subTest(group):
                prefix = network.PREFIX[family]
                report = self.succeed("udp", *self.ours(family), "-H", group, "--count=20",
                                      "--rx-port=kernel", f"--rx-ip={LINUX[family]}/{prefix}")
                self.assertEqual((report["received"], report["lost"]), (20, 0))

    def test_groups_from_linux_reach_the_second_port(self):
        for group in "239.1.2.3", "192.0.2.255":
            report = self.succeed("udp", "--port=kernel", "--ip", LINUX[AF_INET], "-H", group,
                                  "--count=20", self.port[0].replace("--", "--rx-"),
                                  "--rx-ip", OURS[AF_INET])
            self.assertEqual((report["received"], report["lost"]), (20, 0), group)

    def test_a_group_without_a_route_is_named(self):
        self.fail_with("no route to the group, so give --ip", "serve", "-H", "239.1.2.3")

    def test_what_a_full_tap_drops_is_the_receivers_own_loss(self):
        ip(f"link set {EDGE} txqueuelen 10")
        server = self.serve(*self.ours(AF_INET))
        to_server = ["udp", "--port=kernel", "-H", OURS[AF_INET].split("/")[0]]
        self.succeed(*to_server, "--count=1")
        support.wait_until(lambda: "lladdr" in network.run("ip neighbour show 192.0.2.1"))
        server.process.send_signal(signal.SIGSTOP)
        self.succeed(*to_server, "--count=100")
        server.process.send_signal(signal.SIGCONT)
        server.process.terminate()
        report = self.success(server)
        self.assertGreater(report["rx_missed"], 0)
        self.assertGreaterEqual(report["rx_missed"], report["lost"])

    def test_serve_joins_a_group(self):
        for family, group in ((AF_INET, "239.1.2.3"), (AF_INET, "192.0.2.255"),
                              (AF_INET6, "ff05::1234")):
            linux = ["--port=kernel", f"--ip={LINUX[family]}/{network.PREFIX[family]}"]
            for far, near in (linux, self.ours(family)), (self.ours(family), linux):
                with self.subTest(group, far=far):
                    server = self.serve(*far, "-H", group)
                    self.succeed("udp", *near, "-H", group, "--count=20")
                    server.process.terminate()
                    self.assertEqual(self.success(server)["received"], 20)


if __name__ == "__main__":
    network.main()
