"""Whisper on this machine's CPU, by faster-whisper. Everything here blocks."""

import functools
import itertools
import threading
from pathlib import Path
from typing import Any

import av
import faster_whisper
import numpy

from bot.providers.base import ModelError
from tools.errors import SetupError

MINUTES = 10
SAMPLE_RATE = 16_000
# FFmpeg also reads playlists, which would let an upload name other files and addresses.
FORMATS = {"format_whitelist": "ogg,mp3,mp4,wav,flac,aac,amr,webm"}


def listen(name: str, file: Path, abandoned: threading.Event) -> str:
    if not (sound := decoded(file)):
        return ""
    samples = numpy.frombuffer(sound, numpy.float32)
    # Without the filter, Whisper makes up words for silence.
    segments, _ = loaded(name).transcribe(samples, vad_filter=True)
    wanted = itertools.takewhile(lambda _: not abandoned.is_set(), segments)
    return "".join(segment.text for segment in wanted)


def decoded(file: Path) -> bytearray:
    """Decode a recording, measuring it as it goes, because a header can claim any length."""
    resampler, sound = av.AudioResampler("flt", "mono", SAMPLE_RATE), bytearray()
    try:
        with (
            file.open("rb") as source,
            av.open(source, "r", container_options=FORMATS, metadata_errors="ignore") as recording,
        ):
            if not recording.streams.audio:
                raise ModelError("refused", "the recording has no sound track")
            for frame in itertools.chain(recording.decode(audio=0), [None]):
                for piece in resampler.resample(frame):
                    sound += piece.to_ndarray().tobytes()
                if len(sound) > MINUTES * 60 * SAMPLE_RATE * numpy.float32().nbytes:
                    raise ModelError(
                        "refused", f"the recording is over the limit of {MINUTES} minutes"
                    )
    except (av.FFmpegError, OSError, ValueError):
        raise ModelError("refused", "the recording is damaged, or in an unknown format") from None
    return sound


@functools.lru_cache(maxsize=1)
def loaded(name: str) -> Any:
    try:
        return faster_whisper.WhisperModel(name, device="cpu", compute_type="int8")
    except Exception as error:  # the hub, its HTTP client and CTranslate2 share no base class
        raise SetupError(
            f"The speech model {name!r} did not load ({type(error).__name__}). Set "
            "SIGNOFF_SPEECH_MODEL to local: and a size such as small, which is downloaded on "
            "first use, or a folder with a CTranslate2 model."
        ) from None
