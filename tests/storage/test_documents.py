import pytest

from ringtrue.core.errors import InputError
from ringtrue.storage import documents
from ringtrue.storage.documents import read_document


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"risk": 1e-12, "labels": ["yes", "no"], "on": true}'),
        ("a.YML", "risk: 1e-12\nlabels: [yes, no]\non: True\n"),
        ("a.toml", 'risk = 1e-12\nlabels = ["yes", "no"]\non = true\n'),
    ],
)
def test_formats_agree_even_as_windows_saves_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_document(tmp_path / name) == {"risk": 1e-12, "labels": ["yes", "no"], "on": True}


def test_anchors_and_merges_work(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: &b {<<: *a, y: 3}\nc: {<<: *b}")
    assert read_document(tmp_path / "a.yaml")["c"] == {"x": 1, "y": 3}


ALIASES = "k0: &k0 [1, 1]\n" + "".join(f"k{i + 1}: &k{i + 1} [*k{i}, *k{i}]\n" for i in range(40))
BAD = [
    ("a.txt", b"", "name it .json"),
    ("a.json", b'{"a": 1,\n}', "line"),
    ("a.json", b'{"a": 1, "a": 2}', "'a' is given twice"),
    ("a.json", b"[" * 100_000, "nested"),
    ("a.json", b"[" * 70 + b"]" * 70, "nested"),
    ("a.json", "{}".encode("utf-16"), "Save it as UTF-8"),
    ("a.yaml", b"a: 1\na: 2", "'a' is given twice"),
    ("a.yaml", b"a:\n\tb: 1", "line 2"),
    ("a.yaml", b"[" * 100_000, "nest"),
    ("a.yaml", b"- " * 100_000, "nest"),
    ("a.yaml", ALIASES.encode(), "aliases"),
    ("a.yaml", b"&a [*a]", "aliases"),
    ("a.yaml", b"!!python/name:os.getcwd", "constructor"),
    ("a.toml", b"a = ", "as TOML"),
]


@pytest.mark.parametrize(("name", "raw", "message"), BAD, ids=range(len(BAD)))
def test_bad_documents_name_the_cause(tmp_path, name, raw, message):
    (tmp_path / name).write_bytes(raw)
    with pytest.raises(InputError, match=message):
        read_document(tmp_path / name)


def test_missing_and_oversized_files(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_document(tmp_path / "a.json")
    monkeypatch.setattr(documents, "MAX_BYTES", 4)
    (tmp_path / "a.json").write_text("[1, 2]")
    with pytest.raises(InputError, match="larger than"):
        read_document(tmp_path / "a.json")
