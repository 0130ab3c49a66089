"""Whether a video file holds all the bytes that it promises.

FFmpeg ends quietly where a file breaks off. Frame counts and durations cannot tell, since whole files
get them wrong; the sizes that a container gives for its own parts can.
"""

import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

SEGMENT, CLUSTER, CRC32 = 0x18538067, 0x1F43B675, 0xBF  # Matroska's element IDs
SYNC = 0x47  # starts each packet of a transport stream
STARTS_FRAME, HAS_PADDING, HAS_PAYLOAD = 0x400000, 0x20, 0x10  # flags in that packet's header


def is_cut_short(path: Path, demuxer: str) -> bool:
    """Reads only headers. False for a format that cannot tell."""
    check = _CUT_SHORT.get(demuxer.split(",")[0])
    with path.open("rb") as file:
        return check is not None and check(file, path.stat().st_size)


def is_damaged(path: Path, demuxer: str) -> bool:
    """Whether a part that FFmpeg would skip in silence is broken. Reads the whole file."""
    check = _DAMAGED.get(demuxer.split(",")[0])
    with path.open("rb") as file:
        return check is not None and check(file, path.stat().st_size)


def has_hole(packet: bytes, codec: str) -> bool:
    """Whether an H.264 or HEVC picture has a run of zeros. No encoder writes one, yet it often decodes."""
    position = 0
    while codec in ("h264", "hevc") and position + 4 < len(packet):
        start = position + 4
        position = start + int.from_bytes(packet[position:start])
        is_picture = packet[start] & 0x1F in (1, 5) if codec == "h264" else packet[start] < 0x40
        if is_picture and position <= len(packet) and bytes(16) in packet[start:position].rstrip(b"\0"):
            return True
    return False


def ends_unpadded(path: Path, stream_id: int) -> bool:
    """Whether the last packet of a transport stream's video may be full. A frame's last one rarely is."""
    with path.open("rb") as file:
        size, last = _packet_layout(file, path.stat().st_size) or (188, -1)
        for position in range(last, -1, -size):
            head = int.from_bytes(_read(file, position, 4))
            if head >> 8 & 0x1FFF == stream_id and head & HAS_PAYLOAD:
                return not head & HAS_PADDING or bool(head & STARTS_FRAME)  # there it holds a clock
    return False


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _elements(file: BinaryIO, position: int, stop: int) -> Iterator[tuple[int, int, int | None]]:
    """Matroska elements as (ID, start of content, end); ID 0 is rubbish, and ends the walk.

    An element written live has no end, and its children follow it.
    """
    while position < stop:
        head = _read(file, position, 12).ljust(12, b"\x80")
        id_bytes = 9 - head[0].bit_length()
        size_bytes = 9 - head[id_bytes].bit_length()
        if id_bytes > 4 or size_bytes > 8:
            yield 0, position, None
            return
        unknown = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(head[id_bytes : id_bytes + size_bytes]) & unknown
        start = position + id_bytes + size_bytes
        yield int.from_bytes(head[:id_bytes]), start, None if size == unknown else start + size
        position = start if size == unknown else start + size


def _matroska_damaged(file: BinaryIO, length: int) -> bool:
    start, stop = next(((a, b) for kind, a, b in _elements(file, 0, length) if kind == SEGMENT), (0, None))
    return any(
        not kind or (kind == CLUSTER and end and not _cluster_is_sound(file, content, end))
        for kind, content, end in _elements(file, start, stop or length)
    )


def _cluster_is_sound(file: BinaryIO, position: int, stop: int) -> bool:
    for kind, start, end in _elements(file, position, stop):
        if not kind or end is None or end > stop:
            return False
        if kind == CRC32:
            stored, checksum = int.from_bytes(_read(file, start, 4), "little"), 0
            for offset in range(end, stop, 2**20):
                checksum = zlib.crc32(_read(file, offset, min(2**20, stop - offset)), checksum)
            return checksum == stored
    return True


def _matroska(file: BinaryIO, length: int) -> bool:
    for kind, _, end in _elements(file, 0, length):
        if end and (end > length or kind == SEGMENT):
            return end > length
    return False


def _mp4(file: BinaryIO, length: int) -> bool:
    position, kind, fragmented = 0, b"", False
    while position + 8 <= length:
        head = _read(file, position, 16)
        size, kind = int.from_bytes(head[:4]), head[4:8]
        if size == 1:
            size = int.from_bytes(head[8:])
        if fragmented and not kind.isalnum():  # nothing else lists the fragments that are lost here
            return any(_read(file, length - 64, 64))
        if size < 8:  # runs to the end, or is a camera's trailer
            return False
        fragmented |= kind == b"moof"
        position += size
    return kind == b"moof" or (kind in (b"mdat", b"moov") and position > length)


def _avi(file: BinaryIO, length: int) -> bool:
    position = 0
    while position + 8 <= length:
        head = _read(file, position, 8)
        kind, size = head[:4], int.from_bytes(head[4:], "little")
        if kind in (b"RIFF", b"LIST") and size in (0, 0xFFFFFFFF):  # written live: its chunks still tell
            position += 12
            continue
        if not (kind == b"RIFF" or kind[:2].isdigit() or kind in (b"LIST", b"JUNK")):
            return False
        if position + size + 8 * (kind != b"RIFF") > length:  # some cameras count the RIFF header in
            return True
        position += 8 + size + size % 2
    return False


def _packet_layout(file: BinaryIO, length: int) -> tuple[int, int] | None:
    """A transport stream's packet size and last sync byte, if it ends on a whole packet."""
    tail = _read(file, max(0, length - 1024), 1024)
    for size, back in ((188, 188), (192, 188), (204, 204)):
        if set(tail[-back::-size][:4]) == {SYNC}:
            return size, length - back
    return None


def _transport_stream(file: BinaryIO, length: int) -> bool:
    return _packet_layout(file, length) is None


def _transport_stream_damaged(file: BinaryIO, length: int) -> bool:
    size, last = _packet_layout(file, length) or (188, 0)
    step = size * 4096
    return any(set(_read(file, at, step)[::size]) != {SYNC} for at in range(last % size, length, step))


def _gif(file: BinaryIO, length: int) -> bool:
    def skip_palette(flags: bytes) -> None:
        file.seek(3 << (flags[0] & 7) + 1 if flags and flags[0] & 0x80 else 0, os.SEEK_CUR)

    skip_palette(_read(file, 10, 3))
    while (kind := file.read(1)) in (b"!", b","):
        if kind == b",":
            skip_palette(file.read(9)[8:])
        file.read(1)
        while (size := file.read(1)) not in (b"", b"\0"):
            file.seek(size[0], os.SEEK_CUR)
    return kind != b";"


def _flv(file: BinaryIO, length: int) -> bool:
    """Each tag is followed by its own length."""
    size = int.from_bytes(_read(file, length - 4, 4))
    return not 11 <= size <= length - 4 or int.from_bytes(_read(file, length - size - 3, 3)) != size - 11


def _ogg(file: BinaryIO, length: int) -> bool:
    """The last page must be complete, and flagged as the last."""
    tail = _read(file, max(0, length - 2**16), 2**16)
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])


def _asf(file: BinaryIO, length: int) -> bool:
    """The header is followed by the data, and each gives its size."""
    header = int.from_bytes(_read(file, 16, 8), "little")
    return header > length or header + int.from_bytes(_read(file, header + 16, 8), "little") > length


def _nut(file: BinaryIO, length: int) -> bool:
    """It ends with an index, and the index with its own length."""
    size = int.from_bytes(_read(file, length - 12, 8))
    return size > length or _read(file, length - size, 2) != b"NX"


def _jpegs(file: BinaryIO, length: int) -> bool:
    return not _read(file, max(0, length - 4096), 4096).rstrip(b"\0").endswith(b"\xff\xd9")


_DAMAGED = {"matroska": _matroska_damaged, "mpegts": _transport_stream_damaged}
_CUT_SHORT = {
    "mov": _mp4,
    "matroska": _matroska,
    "avi": _avi,
    "mpegts": _transport_stream,
    "gif": _gif,
    "flv": _flv,
    "ogg": _ogg,
    "asf": _asf,
    "nut": _nut,
    "mjpeg": _jpegs,
    "jpeg_pipe": _jpegs,
}
