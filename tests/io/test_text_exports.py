"""The exports of instruments and programs load with no option, under rules that name no maker."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastsim as fs

A, B = np.random.default_rng(0).standard_normal((2, 300)).round(4)


def rows(form, **first):
    """One line for each sample. `first` gives a field's values in the first lines only."""
    return "".join(
        form.format(
            n=n,
            a=a,
            b=b,
            t=(n - 50) / 500,
            clock=f"{n // 60:02}:{n % 60:02}",
            ns=1_700_000_000 * 10**9 + n * 10**7,
            **{name: cells[n] if n < len(cells) else cells[-1] for name, cells in first.items()},
        )
        + "\n"
        for n, (a, b) in enumerate(zip(A, B, strict=True))
    )


LVM = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDate\t2024/03/01\nTime\t10:00:00.5\n"
    "***End_of_Header***\t\n\t\nChannels\t2\t\t\nSamples\t300\t300\t\n"
    "Date\t2024/03/01\t2024/03/01\t\nX_Dimension\tTime\tTime\t\nX0\t0.0E+0\t0.0E+0\t\n"
    "Delta_X\t0.002000\t0.002000\t\n***End_of_Header***\t\t\t\nX_Value\ta\tb\tComment\n"
)
EXPORTS = {
    "settings to the right of the names": (
        "X,a,b,Start,Increment,\nSequence,Volt,Volt,-1e-01,2.0e-03\n" + rows("{n},{a},{b},"),
        ("a", "b"),
        500,
    ),
    "a row of units that names the time": (
        "X,a,b,\nSecond,Volt,Volt,\n" + rows("{t},{a},{b},"),
        ("a", "b"),
        500,
    ),
    "channels named by number": (
        "x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t:+e},{a:+e},{b:+e}"),
        ("1", "2"),
        500,
    ),
    "settings beside the data": (
        rows(
            "{side},,{t:12.6f},{a:9.4f},",
            side=["Record Length,3e2", "Sample Interval,2e-03", ",", "Source,CH1", ","],
        ),
        ("4",),
        500,
    ),
    "settings with units beside the data": (
        rows(
            "{side},{t},{a}",
            side=['"Record Length",300,"Points"', '"Sample Interval",2e-3,s', '"",,'],
        ),
        ("4",),
        500,
    ),
    "settings that run into the names": (
        "Record Length,Analog:300\nSample Interval,CH1:0.002\nVertical Units,CH1:V,,\n"
        "Horizontal Scale,0.05\nModel Number,SDS1104\nSource,CH1\nSecond,a\n" + rows("{t},{a}"),
        ("a",),
        500,
    ),
    "settings for each channel": (
        "Model,MDO3\nFirmware Version,1.26\n\nPoint Format,Y,\nSample Interval,0.002,\n"
        "Vertical Units,V,V\nVertical Scale,1,0.5\n,,\nLabel,,\nTIME,a,b\n" + rows("{t},{a},{b}"),
        ("a", "b"),
        500,
    ),
    "hundreds of settings": (
        "".join(f"Setting {n},{n}\n" for n in range(400)) + "time,a,b\n" + rows("{t},{a},{b}"),
        ("a", "b"),
        500,
    ),
    "an empty time column": (LVM + rows("\t{a}\t{b}"), ("a", "b"), 500),
    "a time column known by its step": (LVM + rows("{t}\t{a}\t{b}"), ("a", "b"), 500),
    "the same with decimal commas": ((LVM + rows("\t{a}\t{b}")).replace(".", ","), ("a", "b"), 500),
    "a title as wide as the table": (
        '"TOA5","Plot","CR1000","x1","Std","CPU:a","7","T"\n"TIMESTAMP","RECORD","a","b"\n'
        '"TS","RN","V","mV"\n"","","Avg","Smp"\n' + rows('"2026-05-01 {clock}:00",{n},{a},{b}'),
        ("a", "b"),
        1 / 60,
    ),
    "a number sign and columns of events": (
        '"Plot Title: 2051"\n"#","Date Time, GMT-05:00","a","b","Coupler Attached","End Of File"\n'
        + rows("{n},05/13/24 01:{clock} PM,{a},{b},{event},", event=["Logged", ""]),
        ("a", "b"),
        1,
    ),
    "sentences above one column": (
        "take.txt   1 channel (mono)\nSample Rate: 44100 Hz. Sample values on linear scale.\n"
        "Peak amplitude: 0.5 (linear) -6.0 dB.  Unweighted RMS: -9.1 dB.\n\n\n" + rows("{a}"),
        ("0",),
        44100,
    ),
    "sentences above two columns": (
        "take.txt   2 channels (stereo)\nLeft channel then Right channel on the same line.\n"
        "Sample Rate: 8000 Hz. Sample values on linear scale.\n\n" + rows("{a}\t{b}"),
        ("0", "1"),
        8000,
    ),
    "two clocks": (
        "time,seconds_elapsed,a,b\n" + rows("{ns},{t},{a},{b}"),
        ("a", "b"),
        100,
    ),
    "a vague name for the time": ("Test Time (s),a\n" + rows("{t},{a}"), ("a",), 500),
    "single quotes": (
        "'Elapsed time','a','b'\n'hh:mm:ss.mmm','mV','mV'\n" + rows("'{clock}.000',{a},{b}"),
        ("a", "b"),
        1,
    ),
    "a rate in a comment": (
        "# Sampling Rate (Hz):= 250.00\n# a\tb\n" + rows("{a}\t{b}"),
        ("a", "b"),
        250,
    ),
    "an interval without a unit": (
        "Sample interval,10\n\na,b\n" + rows("{a},{b}"),
        ("a", "b"),
        None,
    ),
}


@pytest.mark.parametrize("layout", EXPORTS)
def test_an_export_gives_its_signals_names_and_rate(tmp_path, layout):
    text, names, rate = EXPORTS[layout]
    (path := tmp_path / "export.csv").write_text(text)
    recording = fs.load(path)
    assert_array_equal(np.atleast_2d(recording.data), [A, B][: len(names)])
    assert recording.channels == names
    assert recording.rate == (rate and pytest.approx(rate))
