from stimuli.audio.corpus.library import MusicLibrary, list_music_files


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True, parents=True)
        (directory / name).touch()


def test_track_names_drop_the_suffix_unless_they_collide(tmp_path):
    create_files(
        tmp_path, "a/x.mp3", "b/x.MP3", "y.wav", "y.flac", "op. 1.ogg", "._y.wav", "cover.jpg"
    )
    (tmp_path / "a/again").symlink_to(tmp_path)
    assert list(list_music_files(tmp_path)) == ["a/x", "b/x", "op. 1", "y.flac", "y.wav"]


def test_find_file_matches_moved_files_by_unique_path_suffix(tmp_path):
    create_files(tmp_path, "fma/000/000002.mp3", "new/a/x.mp3", "new/b/x.mp3", "z.wav")
    library = MusicLibrary(tmp_path, ["z", "c/z"])
    assert library.find_file("2").name == "000002.mp3"
    assert library.find_file("b/x", r"C:\old\b\x.mp3") == tmp_path / "new/b/x.mp3"
    assert [library.find_file(track) for track in ("x", "c/x", "c/z")] == [None] * 3


def test_find_file_rejects_a_file_that_matches_two_tracks(tmp_path):
    for name in ("x.wav", "y.wav"):
        (tmp_path / name).touch()
    library = MusicLibrary(tmp_path, ["a/x", "b/x", "a/y"])
    assert library.find_file("a/x") is None and library.find_file("b/x", "/old/b/x.wav") is None
    assert library.find_file("a/y").name == "y.wav"
    assert (
        MusicLibrary(tmp_path, ["1", "2"], ["a/x.wav", "b/x.wav"]).find_file("1", "a/x.wav") is None
    )


def test_find_file_matches_decomposed_unicode_names(tmp_path):
    files = [tmp_path / "te\u0300.mp3", tmp_path / "live/te\u0300.mp3"]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    library = MusicLibrary(tmp_path, ["tè", "live/tè"])
    assert [library.find_file("tè"), library.find_file("live/tè")] == files
