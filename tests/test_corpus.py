import hashlib
import tarfile
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import polars as pl
import pytest
from scipy.io import wavfile

from grids_core.audio import read_audio
from grids_core.config import Corpus, Own
from grids_core.corpus import download
from grids_core.corpus.listing import list_corpus
from grids_core.corpus.probe import FileFacts, load
from grids_core.corpus.selection import select_utterances
from grids_core.corpus.trials import read_trials
from grids_core.errors import GridsError
from grids_core.study.own import own_recordings
from tests.helpers import DEMO, LIBRISPEECH, needs_librispeech, noise, write_corpus, write_wav


@pytest.fixture
def select(tmp_path):
    def select(path, seed=0, **settings):
        facts = FileFacts(tmp_path / "facts.json")
        try:
            return select_utterances(Corpus(path=path, **settings), seed, facts, ctc_targets=True)
        finally:
            facts.save()

    return select


def described(listed):
    return [(each.id, each.path.name, each.text, each.speaker) for each in listed]


EXPECTED = [("007", "a b.wav", "Yes, it is", "NA"), ("NA", "é.wav", None, "01")]
MANIFESTS = {
    "plain.csv": 'path,id,text,speaker\na b.wav,007,"Yes, it is",NA\né.wav,NA,,01\n',
    "excel.CSV": "\ufeffMy set;;;\r\n Path ;ID;Text;SPEAKER\r\n;;;\r\n"
    "a b.wav;007;Yes, it is;NA\r\né.wav;NA;;01",
    "tabs.tsv": "id\tpath\tspeaker\ttext\nNA\té.wav\t01\n007\ta b.wav\tNA\tYes, it is\n\n",
    "lines.jsonl": '{"path": "a b.wav", "id": "007", "text": "Yes, it is", "speaker": "NA"}\n\n'
    '{"audio_filepath": "é.wav", "id": "NA", "text": NaN, "speaker": "01"}\n',
}


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifests_as_people_save_them(name, tmp_path):
    (tmp_path / name).write_bytes(MANIFESTS[name].encode())
    listed = list_corpus(tmp_path / name)
    assert described(listed) == EXPECTED and listed[0].path.parent == tmp_path


def test_a_parquet_manifest(tmp_path):
    columns = ["id", "path", "text", "speaker"]
    pl.DataFrame(EXPECTED, columns, orient="row").write_parquet(tmp_path / "m.parquet")
    assert described(list_corpus(tmp_path / "m.parquet")) == EXPECTED


def test_common_voice_keeps_quotation_marks_and_finds_its_clips(tmp_path):
    (tmp_path / "clips").mkdir()
    (tmp_path / "test.tsv").write_text('client_id\tpath\tsentence\nc\ta.mp3\t"Go\nd\tb.mp3\tOn"\n')
    listed = list_corpus(tmp_path / "test.tsv")
    assert described(listed) == [("a", "a.mp3", '"Go', "c"), ("b", "b.mp3", 'On"', "d")]
    assert listed[0].path.parent.name == "clips"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,text\na.wav,hi\n", "no `path` column"),
        (b"path,text\na.wav,yes, it is\n", "row 2: more cells"),
        (b'path,text\na.wav,"yes\nb.wav,no\n', "never closed"),
        (b"path,text\n,hi\n", "row 2: no `path`"),
        (b"path,id\na.wav,x\nb.wav,x\n", "id of its own"),
        (b"path,text\na.wav,caf\xe9\n", "UTF-8"),
        (b"path\n", "no recordings"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(content, message, tmp_path, select):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(GridsError, match=message):
        select(tmp_path / "m.csv")


@pytest.mark.parametrize("name", MANIFESTS)
def test_a_damaged_manifest_is_read_or_refused_but_never_crashes(name, tmp_path):
    random, outcomes = np.random.default_rng(0), Counter()
    for _ in range(150):
        content = bytearray(MANIFESTS[name].encode())
        for place in random.integers(len(content), size=2):
            content[place] = random.choice(list(b'",;\t\n\r\\{}/.\x00\xffa1'))
        (tmp_path / name).write_bytes(content)
        try:
            outcomes[all(each.id for each in list_corpus(tmp_path / name))] += 1
        except GridsError:
            outcomes["refused"] += 1
    assert set(outcomes) == {True, "refused"}


def test_a_folder_with_librispeech_lists_side_files_and_hidden_files(tmp_path):
    for name in ("19/198/19-198-0001.wav", "a/x.WAV", "b/x.wav", "b/._x.wav", ".trash/y.wav"):
        write_wav(tmp_path / name, noise(800))
    (tmp_path / "19/198/19-198.trans.txt").write_text("19-198-0001 A CAT\n19-198-0002 DELETED\n")
    (tmp_path / "a/x.lab").write_text("hello\n")
    assert described(list_corpus(tmp_path)) == [
        ("19-198-0001", "19-198-0001.wav", "A CAT", "19"),
        ("a/x", "x.WAV", "hello", None),
        ("b/x", "x.wav", None, None),
    ]


def test_kaldi_segments_are_cut_and_commands_never_run(tmp_path, select):
    whole = read_audio(write_wav(tmp_path / "long.wav", noise(32_000)))
    data = tmp_path / "data" / "test"
    data.mkdir(parents=True)
    files = {"wav.scp": "r long.wav", "segments": "u r 0.5 1.25", "text": "u hi", "utt2spk": "u s"}
    for name, line in files.items():
        (data / name).write_text(line)
    (utterance,) = select(data)
    assert described([utterance]) == [("u", "long.wav", "hi", "s")]
    assert np.array_equal(load(utterance), whole[8_000:20_000])
    (data / "wav.scp").write_text(f"r touch {tmp_path}/ran |")
    with pytest.raises(GridsError, match="is a command"):
        select(data)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_any_rate_and_a_dead_channel_give_the_same_wave(rate, tmp_path):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    stereo = np.column_stack([np.zeros(rate), tone(rate)])
    wave = read_audio(write_wav(tmp_path / "a.wav", stereo, rate))
    assert wave.dtype == np.float32 and len(wave) == 16_000
    np.testing.assert_allclose(wave[500:-500], tone(16_000)[500:-500], atol=1e-3)


def test_float_audio_is_not_clipped(tmp_path):
    wavfile.write(tmp_path / "a.wav", 16_000, noise(800, level=3))
    assert np.array_equal(read_audio(tmp_path / "a.wav"), noise(800, level=3))


def test_every_unusable_recording_is_named_at_once(tmp_path, select):
    folder = tmp_path / "corpus"
    write_wav(folder / "good.wav", noise(8000))
    write_wav(folder / "silent.wav", np.zeros(8000))
    write_wav(folder / "short.wav", noise(399))
    write_wav(folder / "wordy.wav", noise(800))
    (folder / "wordy.txt").write_text("far too many words")
    (folder / "empty.wav").touch()
    (folder / "text.flac").write_text("not audio")
    (folder / "gone.wav").symlink_to("nowhere")
    flac = sorted(DEMO.glob("*.flac"))[0].read_bytes()
    (folder / "cut.flac").write_bytes(flac[: len(flac) // 2])
    (folder / "cut2.wav").write_bytes((folder / "good.wav").read_bytes()[:9000])
    wavfile.write(folder / "nan.wav", 16_000, np.full(800, np.nan, np.float32))
    with pytest.raises(GridsError) as raised:
        select(folder)
    bad = {path.name for path in folder.iterdir()} - {"good.wav", "wordy.txt"}
    assert {name for name in bad if name not in str(raised.value)} == set()
    assert [each.id for each in select(folder, skip_unusable=True)] == ["good"]


def test_the_duration_filter_includes_both_ends(tmp_path, select):
    for samples in (7_999, 8_000, 16_000, 16_001):
        write_wav(tmp_path / "c" / f"{samples}.wav", noise(samples))
    found = select(tmp_path / "c", min_seconds=0.5, max_seconds=1)
    assert sorted(each.samples for each in found) == [8_000, 16_000]


def test_a_limited_choice_is_seeded_and_spread_over_speakers(tmp_path, select):
    manifest = write_corpus(tmp_path / "c", 15)
    first, again, other = (select(manifest, seed, max_utterances=6) for seed in (0, 0, 1))
    assert first == again != other
    assert set(Counter(each.speaker for each in first).values()) == {2}


def test_named_utterances_are_the_only_ones_read_and_must_exist(tmp_path, select):
    for name in "abc":
        write_wav(tmp_path / "c" / f"{name}.wav", noise(800))
    (tmp_path / "c" / "broken.wav").write_text("no audio")
    assert [each.id for each in select(tmp_path / "c", ids=["c", "a"])] == ["a", "c"]
    with pytest.raises(GridsError, match="no utterance with the id d, e"):
        select(tmp_path / "c", ids=["e", "a", "d"])


def test_an_edit_is_noticed_and_stops_a_job_planned_before_it(tmp_path, select):
    path = write_wav(tmp_path / "c" / "a.wav", noise(800))
    (before,) = select(path.parent)
    write_wav(path, noise(800, seed=1))
    assert select(path.parent)[0].digest != before.digest
    with pytest.raises(GridsError, match="has changed"):
        load(before)


@needs_librispeech
def test_the_papers_filter_gives_its_918_utterances(select):
    found = select(LIBRISPEECH, min_seconds=5, max_seconds=10)
    assert (len(found), len({each.speaker for each in found})) == (918, 40)
    assert sum(each.frames for each in found) == 322_885


def test_a_download_is_kept_only_if_its_checksum_matches(tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "part.tar.gz", "w:gz") as archive:
        archive.add(write_wav(tmp_path / "a.wav", noise(800)), "LibriSpeech/test-clean/1/a.wav")
    checksum = hashlib.sha256((tmp_path / "part.tar.gz").read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, target = f"http://127.0.0.1:{server.server_port}/part.tar.gz", tmp_path / "to" / "set"
        monkeypatch.setitem(download.ARCHIVES, "test-clean", (url, "0" * 64))
        with pytest.raises(GridsError, match="hash"):
            download.download_librispeech("test-clean", target)
        assert list(target.parent.iterdir()) == []
        monkeypatch.setitem(download.ARCHIVES, "test-clean", (url, checksum))
        download.download_librispeech("test-clean", target)
        server.shutdown()
    assert [each.id for each in list_corpus(target)] == ["1/a"]


def test_one_name_in_two_folders_or_formats_is_two_utterances(tmp_path):
    for name in ("a/x.wav", "b/x.wav", "b/x.WAV"):
        write_wav(tmp_path / name, noise(800))
    assert [each.id for each in list_corpus(tmp_path)] == ["a/x", "b/x.WAV", "b/x.wav"]


def test_damaged_kaldi_files_and_trial_lists_are_read_or_refused_but_never_crash(tmp_path, select):
    write_wav(tmp_path / "r.wav", noise(16_000))
    files = {
        "wav.scp": "r r.wav\n",
        "segments": "u r 0.1 0.5\nv r 0.5 -1\n",
        "utt2spk": "u s\nv t\n",
        "trials": "1 r.wav r.wav\n0 r.wav r.wav\n",
    }
    random, refused = np.random.default_rng(0), 0
    pieces = ["", " ", "\n", "\0", "|", "-", "nan", "inf", "1e999", "/", "x" * 300]
    for _ in range(300):
        damaged = random.choice(list(files))
        for name, text in files.items():
            place = random.integers(len(text))
            changed = (
                text[:place]
                + pieces[random.integers(len(pieces))]
                + text[place + random.integers(4) :]
            )
            (tmp_path / name).write_text(changed if name == damaged else text)
        try:
            select(tmp_path)
            read_trials(tmp_path / "trials", tmp_path, FileFacts(tmp_path / "unsaved"))
        except GridsError:
            refused += 1
    assert 0 < refused < 300


def test_processed_audio_is_paired_by_id_or_name_and_what_is_lacking_is_listed(tmp_path, select):
    utterances, facts = (
        select(write_corpus(tmp_path / "corpus", 3)),
        FileFacts(tmp_path / "unsaved"),
    )
    own = Own(name="codec", audio=tmp_path / "theirs")
    write_wav(own.audio / "deep" / "u0.wav", noise(8100))
    write_wav(own.audio / "u1.wav", noise(30_000))
    with pytest.raises(GridsError, match=r"(?s)u1.wav lasts 1.88 s.*no recording of u2"):
        own_recordings(0, own, utterances, facts)
    assert [(each.id, each.samples) for each in own_recordings(0, own, utterances[:1], facts)] == [
        ("u0", 8100)
    ]
