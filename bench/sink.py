"""An intake on loopback that does as little as it can, so that it hides no client's cost."""

import contextlib
import re
import socket
import threading
import time


class Sink:
    """Serves one connection. `seconds` runs from its first answer to its last one.

    It answers nothing before `start` is set, and sets `done` after `expected` requests.
    """

    def __init__(self, expected: int, start: threading.Event | None = None,
                 keep: bool = False) -> None:
        self.expected, self.start, self.done = expected, start, threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/api/v2/profile"
        self.keep = keep
        self.requests: list[tuple[bytes, bytes]] = []  # head and body, if kept
        self.count = 0
        self.seconds = 0.0
        self.thread = threading.Thread(target=self.serve, daemon=True)

    def __enter__(self) -> "Sink":
        self.thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join(10)
        self.listener.close()

    def serve(self) -> None:
        room = memoryview(bytearray(16 << 20))
        started = 0.0
        with contextlib.suppress(OSError), self.listener.accept()[0] as link:
            while size := link.recv_into(room):
                head = bytes(room[:min(size, 4096)]).partition(b"\r\n\r\n")[0]
                length = re.search(rb"Content-Length: (\d+)", head)
                end = len(head) + 4 + int(length[1] if length else 0)
                if size < end:
                    link.recv_into(room[size:end], end - size, socket.MSG_WAITALL)
                if self.keep:
                    self.requests.append((head, bytes(room[len(head) + 4:end])))
                if self.start and not started:
                    self.start.wait(120)
                started = started or time.monotonic()
                self.seconds = time.monotonic() - started
                self.count += 1
                link.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
                if self.count == self.expected:
                    self.done.set()
