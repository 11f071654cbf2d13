"""Each port of the embedded Spark is on loopback, and wants a secret."""

import ipaddress
import socket
import struct

import psutil


def answer_to(message, port):
    with socket.create_connection(("127.0.0.1", port), 60) as connection:
        connection.sendall(message)
        return connection.recv(4096)


def test_no_port_serves_a_stranger(spark):
    spark.range(3).repartition(2).count()
    gateway = spark.sparkContext._gateway
    listening = [
        connection.laddr
        for connection in psutil.Process(gateway.proc.pid).net_connections()
        if connection.status == "LISTEN"
    ]
    hosts = {ipaddress.ip_address(host.removeprefix("::ffff:")) for host, _ in listening}
    assert all(host.is_loopback for host in hosts)

    py4j = gateway.gateway_parameters.port
    assert b"Authentication error" in answer_to(b"c\nt\ntoString\ne\n", py4j)
    # The driver's and the block manager's. A request is its length, kind, id and body's length.
    others = [port for _, port in listening if port != py4j]
    assert len(others) == 2
    for port in others:
        assert b"Expected SaslMessage" in answer_to(struct.pack(">qbqib", 22, 3, 1, 1, 0), port)
