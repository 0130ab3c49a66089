"""Video files as input, through FFmpeg."""

import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError, InvalidDataError
from av.stream import Disposition
from av.video.reformatter import ColorRange, VideoReformatter

from .containers import ends_unpadded, has_hole, is_cut_short, is_damaged
from .errors import InputError
from .resize import to_grey
from .source import MAX_SIDE, Size, check_count, check_size, naming
from .timing import Clock, frame_rate

# Formats that open other files or addresses, and those that would draw any text as a film.
NOT_VIDEO = {"hls", "dash", "concat", "imf", "sdp", "rtp", "rtsp", "image2", "vobsub"}
NOT_VIDEO |= {"tty", "bin", "xbin", "adf", "idf"}
PROBED_PACKETS = 120


class Damaged(Exception):
    """A packet or a frame is broken or missing."""


class Video:
    """The main video stream of a local file."""

    def __init__(self, name: str, path: Path, rate: Fraction) -> None:
        self.name, self._path, self._default_rate = name, path, rate
        with self._open() as (container, stream):
            if is_cut_short(path, container.format.name):
                raise InputError(f"{name}: the file is cut short; it breaks off before its end")
            packets = islice(container.demux(stream), PROBED_PACKETS)
            stamps = [ticks for packet in packets if (ticks := stamp(container, packet)) is not None]
            self._tick = stream.time_base or Fraction(1)
            times = [ticks * self._tick for ticks in sorted(set(stamps))]
            self.rate = frame_rate(name, times, stream.guessed_rate, stream.average_rate or rate)
            seconds = (stream.duration or 0) * self._tick or Fraction(container.duration or 0, av.time_base)
            self.span = seconds - 1 / self.rate if seconds > 1 / self.rate else None
            aspect = stream.sample_aspect_ratio or 1
        with closing(self._decode()) as decoded:
            first = [frame for _, frame in islice(decoded, 2)]
        check_count(name, len(first))
        transposed, _, _ = _orientation(first[0])
        width, height = max(1, round(first[0].width * aspect)), first[0].height
        self.size = (height, width) if transposed else (width, height)

    def frames(self, size: Size) -> Iterator[tuple[Fraction, np.ndarray]]:
        clock, grey = Clock(self.rate), Grey(size)
        for ticks, frame in self._decode():
            if (time := clock.time(None if ticks is None else ticks * self._tick)) is not None:
                yield time, grey(frame)

    @contextmanager
    def _open(self) -> Generator[tuple[InputContainer, av.VideoStream]]:
        options = open_options(self._default_rate)
        with (
            naming(self.name, FFmpegError, cause="is not a video, or is damaged or cut short"),
            av.open(f"file:{self._path}", container_options=options, metadata_errors="ignore") as container,
        ):
            yield container, main_stream(self.name, container)

    def _decode(self) -> Generator[tuple[int | None, av.VideoFrame]]:
        with self._open() as (container, stream):
            stream.thread_type = "AUTO"
            stream.codec_context.options = {"err_detect": "crccheck", "max_pixels": str(MAX_SIDE**2)}
            frames = 0
            # A broadcast or a bare stream may be joined between key frames, and be noise until the next.
            keyed = container.format.name not in ("mpegts", "mpeg", "h264", "hevc")
            try:
                for packet in _whole_packets(container, stream):
                    keyed |= packet.is_keyframe
                    with suppress(*() if keyed else (InvalidDataError,)):
                        for frame in packet.decode():
                            if frame.is_corrupt:
                                raise Damaged
                            yield stamp(container, frame), frame
                            frames += 1
                if container.format.name == "mpegts" and self._ends_in_half_a_frame(stream.id):
                    raise Damaged
            except (Damaged, InvalidDataError):
                raise InputError(
                    f"{self.name}: the video is damaged or cut short; it breaks off after {frames} frames"
                ) from None
            if is_damaged(self._path, container.format.name):
                raise InputError(f"{self.name}: the file is damaged; a part of it fails its own checks")

    def _ends_in_half_a_frame(self, stream_id: int) -> bool:
        """Decoders finish half a frame from whatever follows it, so two endings give two pictures."""
        if not ends_unpadded(self._path, stream_id):
            return False
        with self._open() as (container, stream):
            group: list[bytes] = []
            for packet in container.demux(stream):
                if packet.is_keyframe:
                    group.clear()
                if packet.size:
                    group.append(bytes(packet))
            codec, headers = stream.codec.name, stream.codec_context.extradata
        checksums = set()
        for ending in (b"\x55" * 2**20, b"\xc3" * 2**20):  # as long as the missing part may be
            decoder, checksum = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r")), 0
            decoder.extradata = headers
            for packet in (*map(av.Packet, [*group[:-1], group[-1] + ending]), None):
                with suppress(InvalidDataError):
                    for frame in decoder.decode(packet):
                        checksum = zlib.crc32(frame.to_ndarray(format="gray").tobytes(), checksum)
            checksums.add(checksum)
        return len(checksums) > 1


class Grey:
    """Turns a stream's frames into upright grey pictures of one size."""

    def __init__(self, size: Size) -> None:
        self._size, self._reformatter = size, VideoReformatter()
        self._orientation: tuple[bool, int, int] | None = None  # only the first frame may state it

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        transposed, step_x, step_y = self._orientation = self._orientation or _orientation(frame)
        (width, height), (pixels, white, black) = self._size, _pixels(frame, self._reformatter)
        # Turned after shrinking, when it is cheap.
        grey = to_grey(pixels, (height, width) if transposed else (width, height), white, black)
        return np.ascontiguousarray((grey.T if transposed else grey)[::step_y, ::step_x])


def open_options(rate: Fraction) -> dict[str, str]:
    """FFmpeg may open nothing but the input itself. `rate` is for bare streams, which have none."""
    formats = ",".join(av.formats_available - NOT_VIDEO)
    return {"protocol_whitelist": "file", "format_whitelist": formats, "framerate": str(rate)}


def main_stream(name: str, container: InputContainer) -> av.VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise InputError(f"{name}: has {'only audio, and ' if container.streams.audio else ''}no video")
    stream = max(streams, key=lambda s: bool(s.disposition & Disposition.default))
    if stream.codec_context is None:
        raise InputError(f"{name}: FFmpeg has no decoder for its video")
    if stream.width and stream.height:
        check_size(name, (stream.width, stream.height))
    return stream


def _whole_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, raising `Damaged` if one is broken or missing."""
    demuxer = container.format.name.split(",")[0]
    # Where transport streams were joined end to end, a packet is flagged just before the new key frame.
    grace = 3 if demuxer == "mpegts" else 0
    count, end, flagged = 0, 0, None
    for packet in container.demux(stream):
        if packet.size:
            count, end = count + 1, (packet.pos or 0) + packet.size
        if packet.is_keyframe:
            flagged = None
        if packet.is_corrupt and flagged is None:
            flagged = count
        if flagged is not None and (count >= flagged + grace or not packet.size):
            raise Damaged
        if demuxer in ("mov", "matroska", "flv") and has_hole(bytes(packet), stream.codec.name):
            raise Damaged
        yield packet
    if demuxer in ("avi", "mov") and count < sum(entry.size > 0 for entry in stream.index_entries):
        raise Damaged
    if demuxer == "yuv4mpegpipe" and end < (container.size or 0):
        raise Damaged


def stamp(container: InputContainer, item: av.Packet | av.VideoFrame) -> int | None:
    # AVI stores no presentation times, and FFmpeg's guesses at them come out of order.
    return item.dts if container.format.name == "avi" else item.pts


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Whether to swap the axes, then the direction of x and of y: all eight turns and mirrorings."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    x, y = (c, b) if transposed else (a, d)
    return transposed, -1 if x < 0 else 1, -1 if y < 0 else 1


def _pixels(frame: av.VideoFrame, reformatter: VideoReformatter) -> tuple[np.ndarray, int, int]:
    """Luma or RGB, with its white and black levels. Luma is read where the decoder left it."""
    layout = frame.format
    bits = max(component.bits for component in layout.components)
    if layout.is_rgb or layout.has_palette or layout.is_bayer or layout.name.startswith(("xyz", "mono")):
        rgb = reformatter.reformat(frame, format="rgb24" if bits <= 8 else "rgb48le", threads=1)
        return rgb.to_ndarray(), 255 if bits <= 8 else 65535, 0

    full = frame.color_range == ColorRange.JPEG or layout.name.startswith(("yuvj", "gray", "ya"))
    if not layout.name.startswith(("yuv", "gray", "nv1")) or layout.is_big_endian or bits > 16:
        # Packed or otherwise unusual: unpack it, and leave its levels as they are.
        levels = ColorRange.JPEG if full else ColorRange.MPEG
        planar, bits = ("yuv444p", 8) if bits <= 8 else ("yuv444p16le", 16)
        frame = reformatter.reformat(frame, format=planar, src_color_range=levels, dst_color_range=levels)
    plane = memoryview(frame.planes[0])  # pyright: ignore[reportArgumentType]
    lines = np.frombuffer(plane, np.uint8 if bits <= 8 else np.uint16).reshape(frame.height, -1)
    luma = lines[:, : frame.width]
    return (luma, 2**bits - 1, 0) if full else (luma, 235 << bits - 8, 16 << bits - 8)
