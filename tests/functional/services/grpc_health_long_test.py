"""The gRPC health check that docs/services.md shows, against a real gRPC server."""

import re
from pathlib import Path

import pytest

from tests.functional.services.toys import arrange

pytestmark = pytest.mark.functionallong

PAGE = Path(__file__).parents[3] / "docs/services.md"
SERVER = """
    import sys, time
    from concurrent.futures import ThreadPoolExecutor
    from pathlib import Path

    import grpc
    from grpc_health.v1 import health, health_pb2, health_pb2_grpc

    server, servicer = grpc.server(ThreadPoolExecutor(2)), health.HealthServicer()
    servicer.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    server.add_insecure_port(sys.argv[2])
    server.start()
    time.sleep(3)
    Path("loaded").touch()
    servicer.set("", health_pb2.HealthCheckResponse.SERVING)
    server.wait_for_termination()
"""


def test_tests_wait_until_the_server_says_serving(project):
    section = PAGE.read_text(encoding="utf-8").partition("### A gRPC health check")[2]
    table, check = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    tests = 'def test_it(): assert Path("loaded").exists()'
    arrange(project, table, tests, lane='services = ["backend"]')
    project.write({"backend.py": SERVER, "grpc_ready.py": check})

    project.lanes("run").expect(0)
