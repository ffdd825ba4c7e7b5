"""Gathers a connection's bytes, and finds where each request ends, using gunicorn's own parser."""

from typing import Any

from gunicorn.config import Config
from gunicorn.http.body import ChunkedReader
from gunicorn.http.errors import ChunkMissingTerminator, LimitRequestHeaders, NoMoreData
from gunicorn.http.message import Request
from gunicorn.http.unreader import Unreader

from ringback_handlers.events import LARGEST_BODY

_LARGEST_HEAD = 64 * 1024
_LARGEST_ON_THE_WIRE = 2 * LARGEST_BODY  # Chunks' own framing can be far larger than their data.


class TooLarge(Exception):
    """Raised as soon as a request's body is known to be over the limit."""


class RequestBuffer:
    """The bytes that a connection has sent, until they make up a whole request."""

    def __init__(self, config: Config, peer: Any) -> None:
        self._config, self._peer = config, peer
        self.data = bytearray()
        self._begin_request()

    def _begin_request(self) -> None:
        self.awaits_continue = False
        """Whether the client has asked for a `100 Continue` before it sends the body."""
        self._has_head = False
        self._chunks: ChunkedReader | None = None
        """Parses the chunks' sizes, for as long as more chunks are to come."""
        self._end = 0
        """How far the request is known to reach. That may be past what has arrived."""
        self._body_size = 0

    def take_request(self) -> bytes | None:
        """Removes and returns the first request, or returns None if it has not all arrived.

        Raises `TooLarge`, or whatever gunicorn raises for a malformed request.
        """
        try:
            while self._end < len(self.data) and (self._chunks or not self._has_head):
                self._read_framing()
        except (NoMoreData, ChunkMissingTerminator):  # The second is for unfinished trailers.
            if len(self.data) - self._end > _LARGEST_HEAD:
                raise LimitRequestHeaders("too large") from None
        if not self._has_head or self._chunks or self._end > len(self.data):
            return None
        request = bytes(self.data[: self._end])
        self.data = self.data[self._end :]
        self._begin_request()
        return request

    def _read_framing(self) -> None:
        """Parses the head or the next chunk's size, and moves the end past the data it promises."""
        cursor = _Cursor(self.data, self._end)
        if self._chunks:
            size, rest = self._chunks.parse_chunk_size(cursor)
            cursor.unread(rest or b"")
            self._end = cursor.position + size + (len(b"\r\n") if size else 0)
            self._chunks = self._chunks if size else None
        else:
            head = Request(self._config, cursor, self._peer)
            self._has_head, self.awaits_continue = True, head._expected_100_continue
            self._chunks = head.body.reader if isinstance(head.body.reader, ChunkedReader) else None
            size = 0 if self._chunks else head.body.reader.length
            self._end = cursor.position + size
        self._body_size += size
        if self._body_size > LARGEST_BODY or self._end > _LARGEST_ON_THE_WIRE:
            raise TooLarge


class _Cursor(Unreader):  # type: ignore[misc]
    """Feeds gunicorn's parser the bytes from some position on, and tells how far it has read."""

    def __init__(self, data: bytearray, position: int) -> None:
        super().__init__()
        self._data, self._fed, self._step = data, position, 256

    @property
    def position(self) -> int:
        return self._fed - len(self.buf.getvalue())

    def chunk(self, size_hint: int | None = None) -> bytes:
        self._step *= 2  # The parser scans all that it has after each piece.
        piece = bytes(self._data[self._fed : self._fed + self._step])
        self._fed += len(piece)
        return piece
