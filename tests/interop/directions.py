# SPDX-License-Identifier: BSD-3-Clause
"""--reverse, --bidir and crr, with the built-in peer and with serve; and each second's lines."""
import json
import socket
import struct

import support
from support import LINUX, OURS, TAP

MODEL = ["--port", f"model,tap={TAP}", "--ip", OURS[socket.AF_INET]]
KERNEL = ["--port=kernel"]

# A client's arguments, what it must report, and what serve must have counted.
CLIENTS = [
    ("-R --bytes=2000003 -P 3", {"bytes_sent": 0, "bytes_received": 2_000_003},
     {"connections": 3, "bytes_sent": 2_000_003, "bytes_received": 0}),
    ("--bidir --bytes=2000003 -P 2", {"bytes_acked": 2_000_003, "bytes_received": 2_000_003},
     {"connections": 2, "bytes_sent": 2_000_003, "bytes_received": 2_000_003}),
    ("crr --count=30 -P 5 -r 100,3000", {"transactions": 30, "bytes_received": 90_000},
     {"connections": 30, "transactions": 30, "bytes_sent": 90_000, "bytes_received": 3000}),
]


def part(report, keys):
    return {key: report[key] for key in keys}


class BuiltInPeer(support.TestCase):
    def test_each_byte_is_counted(self):
        for client, expected, _ in CLIENTS:
            for port in ("model,loss=0.2%,seed=1", "model,payload=skip --queues=2"):
                with self.subTest(client=client, port=port):
                    report = self.succeed(*client.split(), "--port", *port.split())
                    self.assertEqual(part(report, expected), expected)
                    self.assertAlmostEqual(report["received_bits_per_s"] * report["seconds"] /
                                           (8 * report["bytes_received"]), 1, 5)

    def test_the_rate_does_not_pay_for_acks_of_the_other_direction(self):
        report = self.succeed("--bidir", "--rate=1Mbps", "-l", 0.3)
        charged = report["rate"]["achieved"] * report["seconds"] / 8
        self.assertTrue(1 <= round(charged / report["bytes_sent"], 3) < 1.07, report)

    def test_a_download_of_nothing_warns(self):
        report = self.succeed("-R", "--port=model,delay=100ms", "-l", 0.01)
        self.assertRegex(" ".join(report["warnings"]), "nothing had come back")

    def test_many_downloads_have_buffers_for_a_whole_ring(self):
        report = self.succeed("-R", "-P", 30, "--bytes=200m")
        self.assertEqual(report["bytes_received"], 200_000_000)
        self.assertNotIn("rx_buffers", " ".join(report["warnings"]))

    def test_a_crowd_of_connections(self):
        report = self.succeed("crr", "--count=3000", "-P", 300)
        self.assertEqual(report["bytes_verified"], 3000)
        self.assertAlmostEqual(report["connections_per_s"] * report["seconds"], 3000, 2)

    def test_each_second_has_its_own_round_trips(self):
        run = self.start("rr", "--port=model,delay=50ms", "--count=12", "--json-stream").wait()
        *lines, report = map(json.loads, run.stdout.splitlines())
        self.assertGreater(len(lines), 1)
        self.assertEqual(sum(line["transactions"] for line in lines), 12)
        for line in lines:
            if line["transactions"] > 0:
                self.assertTrue(99_000 < line["rtt_us"]["p50"] <= report["rtt_us"]["max"], line)


class Serve(support.LinuxTestCase):
    def setUp(self):
        super().setUp()
        support.ip("link set lo up")

    def test_both_ends_agree(self):
        for ours, theirs, host in ((KERNEL, KERNEL, "127.0.0.1"),
                                   (MODEL, KERNEL, LINUX[socket.AF_INET]),
                                   (KERNEL, MODEL, OURS[socket.AF_INET].split("/")[0])):
            with self.subTest(ours=ours, theirs=theirs):
                server = self.serve(*theirs)
                for client, expected, _ in CLIENTS:
                    report = self.succeed(*client.split(), *ours, "-H", host)
                    self.assertEqual(part(report, expected), expected)
                server.process.terminate()
                served = self.success(server)
                for key in "connections", "bytes_sent", "bytes_received":
                    self.assertEqual(served[key], sum(counts[key] for _, _, counts in CLIENTS))

    def test_once_outlasts_a_whole_client(self):
        for client in "crr --count=20", "--bidir -l 0.5":
            server = self.serve("--once")
            ours = self.succeed(*client.split(), *KERNEL, "-H", "127.0.0.1")
            served = self.success(server)
            self.assertEqual(served["bytes_received"], ours["bytes_sent"])
            self.assertTrue(0 < ours["bytes_received"] <= served["bytes_sent"])

    def test_a_stalled_download_and_a_dead_one_hold_up_no_other(self):
        server = self.serve()
        stalled, dead = (self.enter(socket.create_connection(("127.0.0.1", server.port)))
                         for _ in range(2))
        for connection in stalled, dead:
            connection.sendall(b"\x89txgend?" + struct.pack("!q", -1))
            self.assertEqual(connection.recv(8, socket.MSG_WAITALL), b"\x89txgenr!")
        dead.close()
        report = self.succeed("-R", "--bytes=5m", "-P", 100, *KERNEL, "-H", "127.0.0.1")
        self.assertEqual(report["bytes_received"], 5_000_000)

    def test_a_plain_sink_is_named_as_the_cause(self):
        listener = self.bound_socket(socket.SOCK_STREAM)
        for client in "-R -l 0.2", "crr --timeout=1":
            self.fail_with("needs? `txgen serve`", *client.split(), *KERNEL,
                           "-H", "{}:{}".format(*listener.getsockname()))

    def test_a_download_that_ends_early_fails(self):
        listener = self.bound_socket(socket.SOCK_STREAM)
        run = self.start("-R", "--bytes=100", *self.towards(listener), "--json")
        connection = self.accept(listener)
        self.assertEqual(connection.recv(16, socket.MSG_WAITALL),
                         b"\x89txgend?" + struct.pack("!Q", 100))
        connection.sendall(b"\x89txgenr!" + bytes(60))
        connection.shutdown(socket.SHUT_WR)
        self.failure(run, "after 60 of the 100 bytes")


if __name__ == "__main__":
    support.main(private_network=True)
