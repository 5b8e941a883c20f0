import io
import json
import struct
import tarfile
import zipfile

import av
import numpy as np
import openpyxl
import pytest

from epivox.audio import RATE_HZ
from epivox.audio.codec import decode, read_audio
from epivox.errors import InputError
from epivox.model.datasets.importers import coswara, svd
from epivox.model.datasets.importers.writing import write_manifest
from epivox.model.datasets.manifest import read_manifests
from epivox.model.loading import load_screener
from tests.methods.voices import record
from tests.support.builders import hiss, wav
from tests.support.programs import epivox

STATUSES = {"healthy": "healthy", "positive": "positive_mild", "recovered": "recovered_full"}
SOUNDS = {
    "counting-normal": "sentence",
    "vowel-a": "vowel",
    "cough-heavy": "cough",
    "vowel-e": "vowel",
}


def imported(tmp_path, *arguments):
    summary = epivox("manifest", *arguments, "--out", tmp_path / "out").stdout
    return read_manifests([tmp_path / "out" / "manifest.csv"]), summary


@pytest.fixture
def coswara_clone(tmp_path):
    folder, packed = tmp_path / "Coswara-Data", io.BytesIO()
    (folder / "20220116").mkdir(parents=True)
    rows = ["id,a,covid_status,record_date,g,l_c,test_status,st"]
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for seed in range(5):
            for label, status in STATUSES.items():
                person = f"{label}X{seed}"
                rows.append(f"{person},3{seed},{status},2022-01-1{seed},male,India,,True")
                for name, task in SOUNDS.items():
                    sound = wav(np.tile(record(label, task, seed), 3))
                    sound = b"" if (seed, label, task) == (0, "healthy", "cough") else sound
                    for prefix, data in (("._", b"\0\5"), ("", sound)):
                        member = tarfile.TarInfo(f"20220116/{person}/{prefix}{name}.wav")
                        member.size = len(data)
                        archive.addfile(member, io.BytesIO(data))
    rows += ["doubt,30,healthy,2022-01-10,male,India,p,", "new,30,under_validation,,,,,"]
    (folder / "combined_data.csv").write_text("\n".join(rows))
    for suffix, part in zip("abc", np.array_split(bytearray(packed.getvalue()), 3), strict=True):
        (folder / "20220116" / f"20220116.tar.gz.a{suffix}").write_bytes(part)
    return folder


def test_coswara_to_nine_classifiers_in_two_commands(coswara_clone, tmp_path):
    examples, summary = imported(tmp_path, "coswara", coswara_clone, "--also", "recovered")
    assert "44 recordings. People: 5 healthy, 5 positive, 5 recovered" in summary
    assert "1 unreadable, 15 not in the download" in summary
    one = next(e for e in examples if (e.person, e.task) == ("positivex2", "vowel"))
    assert (one.age, one.sex, one.date.day, one.columns["sore_throat"]) == (32, "male", 12, "true")
    assert np.array_equal(read_audio(one.path), np.tile(record("positive", "vowel", 2), 3))
    epivox("train", "svm", "out/manifest.csv", "--out", "model", cwd=tmp_path)
    model = load_screener(str(tmp_path / "model")).description
    assert (model.classes, model.asks) == (list(STATUSES), ["speech", "vowel", "cough"])


def test_coswara_by_default_has_two_labels_and_never_overwrites(coswara_clone, tmp_path):
    unpacked = coswara_clone / "Extracted_data" / "20220116"
    for label in STATUSES:
        (unpacked / f"{label}X1").mkdir(parents=True)
        (unpacked / f"{label}X1" / "vowel-a.wav").write_bytes(wav(hiss(1)))
    summary = write_manifest(coswara.plan(coswara_clone, []), tmp_path)
    assert "People: 1 healthy, 1 positive. " in summary
    with pytest.raises(InputError, match="exists"):
        write_manifest(coswara.plan(coswara_clone, []), tmp_path)


@pytest.mark.parametrize("part", "bc")
def test_a_missing_part_of_an_archive_is_named(coswara_clone, tmp_path, part):
    (coswara_clone / "20220116" / f"20220116.tar.gz.a{part}").unlink()
    with pytest.raises(InputError, match=r"20220116\.tar\.gz\.aa is damaged"):
        write_manifest(coswara.plan(coswara_clone, []), tmp_path)


def test_coughs_that_share_a_sound_share_a_person_or_are_dropped(tmp_path):
    (tmp_path / "dataset" / "raw").mkdir(parents=True)
    samples = []
    for name, sound, ill in zip("abcde", [1, 1, 2, 2, 3], [1, 1, 1, 0, 0], strict=True):
        (tmp_path / "dataset" / "raw" / f"{name}.mp3").write_bytes(wav(hiss(1, sound)))
        source = "call-center" if ill else "telegram"
        samples.append(
            {"filename": f"{name}.mp3", "start_at": 41.2, "covid19": bool(ill), "source": source}
        )
    (tmp_path / "dataset" / "metadata.json").write_text(json.dumps(samples))
    examples, summary = imported(tmp_path, "covid19-cough", tmp_path / "dataset")
    assert [(one.person, one.label, one.channel) for one in examples] == [
        *[("a", "positive", "telephone")] * 2,
        ("e", "healthy", "upload"),
    ]
    assert "2 filed under two labels" in summary


def nsp(pcm, rate_hz):
    header = b"Nov 20 10:00:00 1997" + struct.pack("<IIhh", rate_hz, len(pcm), 9000, -1)
    chunks = [(b"HEDR", header), (b"NOTE", b"odd"), (b"SDA_", pcm.tobytes())]
    body = b"".join(tag + struct.pack("<I", len(c)) + c + bytes(len(c) % 2) for tag, c in chunks)
    return b"FORMDS16" + struct.pack("<I", len(body)) + body


def test_nsp_is_read_as_ffmpeg_reads_it():
    data = nsp(hiss(0.5), RATE_HZ)
    with av.open(io.BytesIO(data), format="nsp") as container:
        expected = np.hstack([frame.to_ndarray()[0] for frame in container.decode()])
    assert np.array_equal(decode(svd.nsp_to_wav(data), max_seconds=1), expected)


def test_svd_goes_by_speaker_and_lists_a_session_once(tmp_path):
    header = "AufnahmeID,AufnahmeTyp,AufnahmeDatum,Diagnose,SprecherID,Geburtsdatum,Geschlecht"
    both = '7,p,2001-03-01,"two\nlines",90,1950-03-05,m,"Dysphonie, Laryngitis"'
    (tmp_path / "svd").mkdir()
    for name, rows in {
        "healthy": ["3,n,1997-11-20,,55,1974-01-02,w,"],
        "Laryngitis": [both],
        "Dysphonie": [both, "8,p,2002-01-01,,90,1950-03-05,m,=Dysphonie"],
    }.items():
        with zipfile.ZipFile(tmp_path / "svd" / f"{name}.zip", "w") as archive:
            archive.writestr("overview.csv", "\n".join([f"{header},Pathologien", *rows]))
            for session in (row[0] for row in rows):
                for file in ("sentences/#-phrase.nsp", "vowels/#-a_n.nsp", "vowels/#-a_n-egg.egg"):
                    archive.writestr(f"#/{file}".replace("#", session), nsp(hiss(1), 50_000))
    examples, _ = imported(tmp_path, "svd", tmp_path / "svd")
    assert sorted((e.person, e.label, e.age, e.sex) for e in examples if e.task == "sentence") == [
        ("svd55", "healthy", 23, "female"),
        ("svd90", "laryngitis", 50, "male"),
        ("svd90", "other_disorder", 51, "male"),
    ]
    assert [len(read_audio(one.path)) for one in examples] == [5120] * 6
    assert ",'=Dysphonie" in (tmp_path / "out" / "manifest.csv").read_text()


@pytest.mark.parametrize("timed", [False, True])
def test_pvqd_is_labelled_by_grade_and_cut_by_task(tmp_path, timed):
    sheets, audio = tmp_path / "pvqd" / "Ratings Spreadsheets", tmp_path / "pvqd" / "Audio Files"
    for folder in (sheets, audio):
        folder.mkdir(parents=True)
    for name, rows in {
        "Demographics": [
            ["Participant ID ", "Gender", "Age", "Diagnosis"],
            ["BL01 ", "M", 46, None],
            ["Sj2001", "Female", "unknown", "Nodules"],
            [None, "Total", 2],
        ],
        "grbas_grade_only": [["File", "Average"], ["BL01", 0.67], ["SJ2001 ", 1]],
    }.items():
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(sheets / f"{name}.xlsx")
    for name in ("BL01 ENSS.wav", "Sj2001_ENSS.wav"):
        (audio / name).write_bytes(wav(hiss(6)))
    (tmp_path / "timing.csv").write_text(
        "Participant ID,/a/ Start,/a/ End,blue Start,blue End,egg Start,egg End\n"
        "BL01,0,1,4,5,2,3.5\nSJ2001,,,0,2,,"
    )
    options = ["--timing", tmp_path / "timing.csv"] if timed else []
    examples, _ = imported(tmp_path, "pvqd", tmp_path / "pvqd", *options)
    assert {(one.label, one.age, one.sex, one.site) for one in examples} == {
        ("healthy", 46, "male", "bl"),
        ("hoarse", None, "female", "sj"),
    }
    lengths = [(one.task, len(read_audio(one.path)) / RATE_HZ) for one in examples]
    cut = [("speech", 2.5), ("vowel", 1), ("speech", 2)]
    assert lengths == (cut if timed else [("speech", 6)] * 2)
