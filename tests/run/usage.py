# SPDX-License-Identifier: BSD-3-Clause
"""The launcher, and what coldwire-run refuses."""
import os
import pathlib
import re
import shutil
import socket
import subprocess
import sys

import launch
import support
from launch import LINUX, OURS, RUN

IP = "--ip=192.0.2.1/24"
DOCS = pathlib.Path(__file__).resolve().parents[2] / "docs"


class Usage(launch.RunTestCase):
    def python(self, code, **options):
        return self.carried(sys.executable, "-c", "import os, socket, time\n" + code, **options)

    def assert_refused(self, status, cause, *words):
        self.assertRegex(self.finished(self.plain(RUN, *words), status).stderr,
                         f"^coldwire-run: .*{cause}.*\n$")

    def test_bad_options(self):
        for cause, *words in (("--ip", "true"), ("name a program", IP),
                              ("prefix length", "--ip=192.0.2.1", "true"),
                              ("prefix length", "--ip=192.0.2.1/33", "true"),
                              ("--gateway needs an address", IP, "--gateway=router", "true"),
                              ("nocache or auto", IP, "--copy=fast", "true"),
                              ("from 1 to 1023", IP, "--flush-thresh=0", "true"),
                              ("one line", IP, "--eal=a\nip=192.0.2.9/24", "true"),
                              ("--port", IP, "--port=eth0", "true"),
                              ("--bogus", IP, "--bogus", "true"), ("needs a value", "--ip"),
                              ("--nocache takes no value", IP, "--nocache=1", "true")):
            with self.subTest(words):
                self.assert_refused(2, cause, *words)
        self.assert_refused(1, "cannot write", IP, "--stats=missing/file", "true")

    def test_programs_out_of_reach(self):
        (self.folder / "static.c").write_text("int main(void) { return 0; }")
        subprocess.run(["cc", "-static", "-ostatic", "static.c"], cwd=self.folder, check=True)
        script = self.folder / "script"
        script.write_text(f"#! {self.folder}/static\n")
        script.chmod(0o755)
        go = shutil.copy("/bin/true", self.folder / "go")
        subprocess.run(["objcopy", f"--add-section=.go.buildinfo={script}", go], check=True)
        self.assert_refused(126, "linked statically", IP, self.folder / "static")
        self.assert_refused(126, "linked statically", IP, script)
        self.assert_refused(126, "written in Go", IP, go)
        self.assert_refused(126, "Permission denied", IP, self.folder / "static.c")
        self.assert_refused(127, "No such file", IP, "no-such-program")

    def test_an_address_that_linux_has_gets_a_warning(self):
        for address in f"{LINUX}/24", f"{launch.LINUX6}/64":
            with self.subTest(address):
                program = self.finished(self.carried("true", more=["--ip", address]))
                self.assertRegex(program.stderr, f"^.*--ip {address} on {support.TAP},.*\n$")

    def test_a_tap_that_is_down_gets_a_warning(self):
        support.ip(f"link set {support.TAP} down")
        self.assertRegex(self.finished(self.carried("true")).stderr,
                         f"^.*run `ip link set {support.TAP} up`\n$")

    def test_status_and_arguments_are_the_programs(self):
        shell = self.finished(self.carried("sh", "-c", 'echo "$1"; exit 5', "sh", "--ip $x"), 5)
        self.assertEqual((shell.stdout, shell.stderr), ("--ip $x\n", ""))
        self.assertEqual(set(shell.stats.values()), {0})

    def test_the_manual_has_every_option_and_key(self):
        options = set(re.findall(r"--[a-z-]+", self.finished(self.plain(RUN, "--help")).stdout))
        page = (DOCS / "coldwire-run.1").read_text().replace("\\-", "-")
        self.assertLessEqual(options, set(re.findall(r"--[a-z-]+", page)))
        for key in self.finished(self.carried("true")).stats:
            self.assertIn(key, page)

    def test_traffic_that_stays_in_the_kernel_is_named(self):
        for cause, code in (
                ("198.51.100.1 stays in the kernel",
                 "socket.socket().connect_ex(('198.51.100.1', 80))"),
                (f"bound to {LINUX} stays in the kernel", f"socket.create_server(('{LINUX}', 0))"),
                ("its own address", f"assert socket.socket().connect_ex(('{OURS}', 80))"),
                ("another environment", "os.execve('/bin/true', ['true'], {})"),
                ("another environment", "os.posix_spawn('/bin/true', ['true'], {}); os.wait()"),
                ("another environment", "import subprocess; subprocess.run('/bin/true', env={})")):
            with self.subTest(cause):
                self.assertRegex(self.finished(self.python(code)).stderr,
                                 f"^coldwire-run: .*{cause}.*\n$")

    def test_a_socket_that_is_bound_to_lo_never_answers_on_the_wire(self):
        server = self.python("""
import select
by_index, late, witness = socket.socket(), socket.socket(), socket.socket()
by_index.setsockopt(socket.SOL_SOCKET, 62, socket.if_nametoindex('lo'))  # SO_BINDTOIFINDEX
for port, listener in enumerate([by_index, late, witness], 7000):
    listener.bind(('', port))
    listener.listen()
select.select([witness], [], [], 0)
late.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'lo')
print('ready', flush=True)
time.sleep(60)""")
        support.wait_until(lambda: server.stdout or server.process.poll() is not None)
        self.connect(server, 7002)
        for port in 7000, 7001:
            with self.subTest(port):
                self.connect(server, port, "127.0.0.1")
                self.assertRaises(ConnectionRefusedError, socket.create_connection, (OURS, port))
        self.assertRegex(server.stderr, r"^coldwire-run: .* bound to a device .*\n$")

    def test_bindv6only_keeps_ipv4_out(self):
        sysctl = pathlib.Path("/proc/sys/net/ipv6/bindv6only")
        sysctl.write_text("1")
        self.addCleanup(sysctl.write_text, "0")
        server = self.python("s = socket.socket(socket.AF_INET6); s.bind(('', 7000)); s.listen()\n"
                             "s.accept(); time.sleep(60)")
        self.connect(server, 7000, launch.OURS6)
        self.assertRaises(ConnectionRefusedError, socket.create_connection, (OURS, 7000))

    def test_a_server_at_the_connection_limit_says_so(self):
        server = self.python("s = socket.create_server(('', 7000)); c = s.accept(); time.sleep(60)",
                             more=["--max-connections=1"])
        self.connect(server, 7000)
        second = self.enter(socket.socket())
        second.setblocking(False)
        second.connect_ex((OURS, 7000))
        support.wait_until(lambda: "raise --max-connections" in server.stderr)

    def test_the_first_process_of_a_container_ignores_sigterm(self):
        self.assert_carried(self.finished(self.carried(
            "unshare", "--pid", "--fork", sys.executable, "-c", f"""
import os, signal, socket
c = socket.create_connection(('{LINUX}', {self.serve_with(launch.echo)}))
os.kill(os.getpid(), signal.SIGTERM)
assert c.send(b'x') == 1 and c.recv(1) == b'x'""")), sent=1)

    def test_a_gateway_carries_what_is_off_the_link(self):
        # A local route makes Linux answer for the network, though no interface has its address.
        support.ip("route add local 198.51.100.0/24 dev lo")
        self.addCleanup(support.ip, "route delete local 198.51.100.0/24 dev lo")
        listener = self.enter(socket.create_server(("198.51.100.1", 0)))
        self.assert_carried(self.finished(self.python(
            f"socket.create_connection({listener.getsockname()}).send(b'x')",
            more=["--gateway", LINUX])), sent=1)
        self.assertEqual(listener.accept()[1][0], OURS)

    def test_a_second_process_is_refused(self):
        port = self.serve_with(launch.echo)
        connect = f"print(socket.socket().connect_ex(('{LINUX}', {port})), flush=True)\n"
        first = self.python(connect + "time.sleep(60)")
        support.wait_until(lambda: first.stdout == "0\n")
        second = self.finished(self.python(connect))
        self.assertEqual(os.strerror(int(second.stdout)), "Network is down")
        self.assertRegex(second.stderr, r"^coldwire-run: another process has the port .*\n$")

    def test_what_a_connection_cannot_do(self):
        program = self.finished(self.python(f"""
c = socket.create_connection(('{LINUX}', {self.serve_with(launch.echo)}))
a, b = socket.socketpair()
for call in (lambda: socket.send_fds(a, [b'x'], [c.fileno()]), lambda: c.send(b'x', socket.MSG_OOB),
             lambda: os.splice(c.fileno(), os.pipe()[1], 1)):
    try:
        call()
    except OSError:
        print('refused')"""))
        self.assertEqual(program.stdout, "refused\n" * 3)
        self.assertRegex(program.stderr, r"^.*another process\n.*urgent data.*\n.*splice.*\n$")

    def test_a_lost_connection_is_explained(self):
        connect = f"c = socket.create_connection(('{LINUX}', {self.serve_with(launch.echo)}))\n"
        for cause, code in (
                ("inherited through exec", "os.dup2(c.fileno(), 9)\n"
                 "os.execlp('sh', 'sh', '-c', 'read x <&9; true')"),
                ("exec, which then failed", "try: os.execv('/bin/true', ['x' * 200_000])\n"
                 "except OSError: pass"),
                ("fd 2 becomes a connection", "os.dup2(c.fileno(), 2)")):
            with self.subTest(cause):
                self.assertRegex(self.finished(self.python(connect + code)).stderr,
                                 f"^coldwire-run: .*{cause}.*\n$")

    def test_no_message_goes_to_a_peer(self):
        listener = self.enter(socket.create_server(("127.0.0.1", 0)))
        self.finished(self.python(f"os.close(2); c = socket.create_connection("
                                  f"{listener.getsockname()}); assert c.fileno() == 2\n"
                                  "socket.socket().connect_ex(('198.51.100.1', 80))"))
        self.assertEqual(self.accept(listener).recv(100), b"")


if __name__ == "__main__":
    support.main(private_network=True)
