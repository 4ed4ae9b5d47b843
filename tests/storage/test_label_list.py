import pytest

from ringtrue.core.errors import InputError
from ringtrue.storage.label_list import read_labels


@pytest.mark.parametrize("labels", ["no,Yes", " no , Yes,", ["no", "Yes"], {"no": "", "Yes": None}])
def test_labels_keep_their_order_and_case(labels):
    assert list(read_labels(labels).items()) == [("no", ""), ("Yes", "")]


def test_numbers_and_booleans_read_as_cells_do():
    assert list(read_labels([0, 1.0, True])) == ["0", "1", "true"]


def test_a_file_with_descriptions(tmp_path):
    (path := tmp_path / "labels.txt").write_bytes("\ufeffa, b\tcafé \r\n\r\nc\r\n".encode())
    assert read_labels(f"@{path}") == {"a, b": "café", "c": ""}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("", "got none"),
        ("yes no", "got 'yes no'.*commas"),
        ("a,b,A", "twice: 'a', 'A'"),
        ([str(n) for n in range(1_001)], "limit is 1,000"),
        ({"": "what", "a": "", "b": ""}, "without a label"),
        ({"a", "b"}, "fixed order"),
        ("@absent.txt", "no file absent.txt"),
    ],
)
def test_bad_labels_name_the_cause(labels, message):
    with pytest.raises(InputError, match=message):
        read_labels(labels)
