"""Compressed sound and the sound of movies load whole, with every sample in its place."""

import pickle
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate

import fastsim as fs

RATE, LENGTH = 48_000, 100_001
TIME = np.arange(LENGTH)
SWEEP = (0.3 * np.sin(TIME * 0.02 + TIME**2 * 1e-6)).astype("f4")
STEREO = np.stack([SWEEP, SWEEP[::-1]])


def encode(path, codec, tracks=(STEREO,), *, start=0, hole=(0, 0), bits=None, **options):
    """Write sound that starts at sample `start`. Any but an MP3 or M4A gets pictures from 0."""
    with av.open(str(path), "w", options=options) as file:
        layouts = [{1: "mono", 2: "stereo"}[len(sound)] for sound in tracks]
        streams = [file.add_stream(codec, rate=RATE, layout=layout) for layout in layouts]
        if bits:
            streams[0].codec_context.bit_rate = bits
        if path.suffix.lower() in (".mp4", ".mov"):
            pictures = file.add_stream("mpeg4", rate=25, width=16, height=16)
            for number in range(5):
                picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), "u1"))
                picture.pts = number
                file.mux(pictures.encode(picture))
            file.mux(pictures.encode(None))
        for stream, sound, layout in zip(streams, tracks, layouts, strict=True):
            for at in range(0, sound.shape[1], 1024):
                frame = av.AudioFrame.from_ndarray(sound[:, at : at + 1024].copy(), "fltp", layout)
                frame.rate, frame.pts = RATE, start + at
                file.mux([p for p in stream.encode(frame) if not hole[0] <= p.pts < hole[1]])
            file.mux(stream.encode(None))
    return path


def lag(loaded, original=SWEEP):
    return correlate(np.asarray(loaded), original).argmax() - len(original) + 1


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.MP3", "MPEG_LAYER_III"),
        ("a.opus", "OPUS"),
        ("a.ogg", "VORBIS"),
        ("a.wav", "GSM610"),
        ("a.wav", "IMA_ADPCM"),
        ("a.wav", "MS_ADPCM"),
        ("a.au", "G721_32"),
        ("a.caf", "ALAC_16"),
        ("no suffix", "PCM_16"),
    ],
)
def test_blocks_are_those_of_one_straight_decoding(tmp_path, name, subtype):
    path, kind = tmp_path / name, {"a.opus": "OGG", "no suffix": "WAV"}.get(name)
    soundfile.write(path, SWEEP, RATE, subtype, format=kind)
    whole, recording = soundfile.read(path, soundfile.info(path).frames)[0], fs.load(path)
    data = pickle.loads(pickle.dumps(recording.data))
    assert (recording.rate, data.shape, lag(data)) == (RATE, whole.shape, 0)
    for start in *np.random.default_rng(0).integers(0, LENGTH, 20), LENGTH - 300:
        assert_allclose(data[start : start + 700], whole[start : start + 700], atol=1e-6)


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.opus", "libopus")])
def test_low_bit_rates_keep_their_length_and_place(tmp_path, name, codec):
    path = encode(tmp_path / name, codec, bits=32_000)
    data = fs.load(path, column=1).data
    assert len(data) == LENGTH
    assert abs(lag(data, STEREO[1])) <= 2  # Opus' speech coder shifts the phase of a tone
    assert_allclose(data[50_000:50_500], soundfile.read(path)[0][50_000:50_500, 1], atol=1e-6)


def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end(tmp_path):
    path = encode(tmp_path / "constant.mp3", "libmp3lame", write_xing="0")
    assert LENGTH < fs.load(path).data.shape[-1] < LENGTH + 3 * 1152
    noisy_start = SWEEP + np.random.default_rng(0).uniform(-0.3, 0.3, LENGTH) * (TIME < 5000)
    soundfile.write(path, noisy_start, RATE)
    content = path.read_bytes()
    path.write_bytes(content[content.index(content[:2], 10) :])
    assert soundfile.info(path).frames < LENGTH < len(fs.load(path).data) < LENGTH + 3 * 1152
    path.write_bytes(2 * content)
    assert len(fs.load(path).data) >= 2 * LENGTH


@pytest.mark.parametrize(
    ("name", "codec", "error"),
    [
        ("a.m4a", "aac", 0.02),
        ("a.M4A", "alac", 1e-4),
        ("a.mp4", "aac", 0.02),
        ("a.mp4", "libopus", 0.02),
        ("a.mov", "pcm_s16be", 1e-4),
        ("a.mov", "pcm_s24le", 1e-6),
        ("a.mov", "pcm_u8", 0.01),
    ],
)
def test_the_sound_of_a_movie_has_no_encoder_delay(tmp_path, name, codec, error):
    recording = fs.load(encode(tmp_path / name, codec))
    assert (recording.rate, recording.channels) == (RATE, ("0", "1"))
    assert (recording.data.shape, lag(recording.data[0])) == (STEREO.shape, 0)
    assert np.std(recording.data - STEREO) < error


@pytest.mark.parametrize("start", [24_000, -4800])
def test_sample_0_is_the_first_picture(tmp_path, start):
    data = fs.load(encode(tmp_path / "a.mp4", "aac", start=start), column=0).data
    assert lag(data) == start


def test_sound_after_a_hole_keeps_its_place(tmp_path):
    data = fs.load(encode(tmp_path / "a.mp4", "aac", hole=(20_480, 21_504)), column=0).data
    assert (lag(data[:20_000], SWEEP[:20_000]), lag(data[30_000:], SWEEP[30_000:])) == (0, 0)


def test_a_second_track(tmp_path):
    path = encode(tmp_path / "a.mov", "pcm_f32le", (STEREO[:1], STEREO))
    assert_array_equal(fs.load(path).data, STEREO[0])
    assert_array_equal(fs.load(path, column="track1/1").data, STEREO[1])


def test_a_movie_without_sound(tmp_path):
    with pytest.raises(ValueError, match="no sound"):
        fs.load(encode(tmp_path / "a.mp4", "aac", ()))


def test_sound_is_not_held_in_memory(tmp_path):
    path = encode(tmp_path / "a.m4a", "alac", (np.tile(STEREO, 5),))
    fs.load(path)
    tracemalloc.start()
    data = fs.load(path).data
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp3", "libmp3lame", {}),
        ("a.opus", "libopus", {}),
        ("a.au", "pcm_s16be", {}),
        ("a.m4a", "aac", {}),
        ("a.m4a", "aac", {"movflags": "faststart"}),
        ("a.mov", "pcm_s16le", {"movflags": "faststart"}),
    ],
)
def test_truncated_sound_is_refused(tmp_path, name, codec, options, share):
    content = (path := encode(tmp_path / name, codec, **options)).read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match=f"{name}: .*(truncated|cannot be read|no samples)"):
        fs.load(path)
