"""Video files as other programs write them, made without the product's writer."""

from fractions import Fraction

import av
import numpy as np


def texture(frames=40, height=48, width=64, channels=()):
    """Seeded blocks that drift a pixel a frame."""
    blocks = np.random.default_rng(0).integers(0, 256, (height, width + frames, *channels), np.uint8)
    wide = blocks.repeat(3, 0).repeat(3, 1)
    return np.stack([wide[:height, n : n + width] for n in range(frames)])


def record(path, frames, codec="ffv1", pixels="gray", *, rate=25, stamps=None, audio=0, setup=None, **muxer):
    """`stamps` are in milliseconds, `audio` in seconds."""
    with av.open(f"file:{path}", "w", container_options=muxer) as container:
        tick = 1 / Fraction(rate) if stamps is None else Fraction(1, 1000)
        if len(frames):
            stream = container.add_stream(codec, rate)
            stream.height, stream.width = frames[0].shape[:2]
            stream.pix_fmt, stream.codec_context.time_base = pixels, tick
            stream.codec_context.thread_count = 1
            if setup:
                setup(stream)
        if audio:
            sound = container.add_stream("aac", 8000, layout="mono")
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "rgb24")
            if pixels.startswith("yuv"):
                levels = "JPEG" if pixels.startswith("yuvj") else "MPEG"
                frame = frame.reformat(format=pixels, src_color_range="JPEG", dst_color_range=levels)
            frame.pts, frame.time_base = index if stamps is None else stamps[index], tick
            container.mux(stream.encode(frame))
        if len(frames):
            container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * audio), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
    return path
