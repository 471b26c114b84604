import pytest

from trunkline.routing.labelled import read_labelled
from trunkline_protocols.errors import Invalid

ROWS = [("where is it, please?", "status"), ("取消订单", "cancel")]
PLAIN = 'text,label\n"where is it, please?",status\n取消订单,cancel\n'


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        "text\tlabel\nwhere is it, please?\tstatus\n取消订单\tcancel".encode("utf-16"),
        "Label;Note;Text\nStatus.;;where is it, please?\n;;\ncancel ;new;取消订单\n".encode(),
        f"Routing examples,\n\n{PLAIN},\n".encode(),
    ],
    ids=["plain", "windows", "unicode-text", "semicolons-and-more-columns", "title"],
)
def test_what_a_spreadsheet_saves_is_read(tmp_path, content):
    (tmp_path / "rows.csv").write_bytes(content)

    assert [(row.text, row.label) for row in read_labelled(tmp_path / "rows.csv")] == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "needs a header row"),
        (b"question,intent\nhi,greet\n", "one column named text and one named label"),
        (b"text,label\n", "no rows under its header"),
        (b"text,label\nhi,greet\nbye,\n", "line 3 has no label"),
        (b"text,label\nwell, hi,greet\n", "line 2 has 3 cells and the header has 2"),
        (b'text,label\n"hi,greet\nbye,part\n', "line 2: .* check its quotation marks"),
        (b"PK\x03\x04" + bytes(range(256)) * 4, "save it as CSV"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "rows.csv").write_bytes(content)

    with pytest.raises(Invalid, match=cause):
        read_labelled(tmp_path / "rows.csv")
