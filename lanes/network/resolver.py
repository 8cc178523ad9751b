"""DNS inside a seal. Every name leads to the replay server, whose refusal can name the URL."""

from __future__ import annotations

from collections.abc import Callable

from dnslib import QTYPE, RCODE, RR, A, DNSError, DNSRecord  # type: ignore[import-untyped]

from lanes.engine.network.guard import canonical
from lanes.network.plan import Plan


def answer(packet: bytes, plan: Plan, on_undeclared: Callable[[str], None]) -> bytes | None:
    try:
        query = DNSRecord.parse(packet)
        reply = query.reply()
        name = canonical(str(query.q.qname))
        if name.endswith(".arpa"):
            reply.header.rcode = RCODE.NXDOMAIN
            return bytes(reply.pack())
        if not plan.is_known(name):
            on_undeclared(name)
        if query.q.qtype == QTYPE.A:
            reply.add_answer(RR(query.q.qname, rdata=A(plan.addresses_of(name)[0])))
        return bytes(reply.pack())
    except (DNSError, ValueError):
        return None
