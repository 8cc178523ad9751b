"""A world of the test's own: `python outside.py LOG COMMAND...` in fresh namespaces.

It listens on "remote" addresses, has a DNS server, logs all that they hear, and runs the command.
"""

import os
import socket
import subprocess
import sys
import threading

IPV4, IPV6, NAME, PORT = "192.0.2.10", "2001:db8::10", "db.example.test", 7000


def main(log, *command):
    from dnslib import QTYPE, RR, A, DNSRecord

    def hear(what):
        with open(log, "a") as file:
            file.write(what + "\n")

    def serve_tcp(listener):
        while True:
            with listener.accept()[0] as client:
                word = client.recv(1 << 16)
                hear(word.decode(errors="replace").split("\r")[0] or "a connection")
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\nheard")

    def serve_udp(listener):
        while True:
            hear(listener.recv(100).decode())

    def serve_dns(listener):
        while True:
            packet, peer = listener.recvfrom(512)
            query = DNSRecord.parse(packet)
            hear(f"dns {query.q.qname}")
            reply = query.reply()
            if query.q.qtype == QTYPE.A:
                reply.add_answer(RR(query.q.qname, rdata=A(IPV4)))
            listener.sendto(reply.pack(), peer)

    def start(serve, kind, address, port):
        listener = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        listener.bind((address, port))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        threading.Thread(target=serve, args=(listener,), daemon=True).start()

    steps = f"link set lo up\naddr add {IPV4}/32 dev lo\naddr add {IPV6}/128 dev lo nodad\n"
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    subprocess.run(["ip", "-batch", "-"], input=steps, text=True, check=True, env={"PATH": path})
    for name, text in (
        ("resolv.conf", f"nameserver {IPV4}\n"),
        ("nsswitch.conf", "hosts: files dns\n"),
    ):
        with open(f"{log}.{name}", "w") as file:
            file.write(text)
        subprocess.run(["mount", "--bind", file.name, f"/etc/{name}"], check=True)
    for address in (IPV4, IPV6):
        start(serve_tcp, socket.SOCK_STREAM, address, PORT)
        start(serve_udp, socket.SOCK_DGRAM, address, PORT)
    start(serve_dns, socket.SOCK_DGRAM, IPV4, 53)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
