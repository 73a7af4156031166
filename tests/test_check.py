import csv
import json
import os
import subprocess
import sys

import numpy as np
from PIL import Image

from alexnet_tf.spreadsheets import as_written, write_rows
from tests.helpers import COLOURS, class_folders, cli, encode, picture, write


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


def test_it_counts_each_class_and_imports_no_tensorflow(tmp_path):
    class_folders(tmp_path / "train", 10, "ab")
    class_folders(tmp_path / "test", 2, "a", seed=1)
    write(tmp_path / "train/b/cut.jpg", b"")
    script = "import sys; from alexnet_tf.check import main; main(sys.argv[1:]); assert 'tensorflow' not in sys.modules"
    arguments = [tmp_path, "--json", "--sheet", tmp_path / "sheet.png", "--data.holdout", "0.2"]
    found = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert found["classes"] == {name: {"train": 8, "validation": 2, "test": 2 * (name == "a")} for name in "ab"}
    assert found["held_out"] and "cut.jpg" in found["skipped"][0]


def test_each_finding_is_printed_once_as_a_result(tmp_path, capsys):
    class_folders(tmp_path, 10, "ab")
    write(tmp_path / "a/twin.png", (tmp_path / "b/000.png").read_bytes())
    write(tmp_path / "b/cut.jpg", b"")
    assert cli("check", tmp_path) == 0
    out, err = capsys.readouterr()
    assert [(out.count(word), word in err) for word in ("under two labels", "cut.jpg")] == [(1, False)] * 2


def test_the_listing_is_read_back_as_it_was_written(tmp_path):
    names = ["=1+1", "-a", "'tis", "'=b", "NA", "1.0", "1", "Cat", "cat", "cat 1", "test", "c, d", "007", "a\\b"]
    data = class_folders(tmp_path / "data", 3, [*names, os.fsdecode(b"caf\xe9")])
    for folder in (data, tmp_path / "elsewhere"):
        for _made_then_replaced in range(2):
            assert cli("check", data, "--csv", folder / "first.csv") == 0
        assert cli("check", folder / "first.csv", "--csv", folder / "second.csv", "--data.holdout", 0.5) == 0
        listing = rows(folder / "first.csv")
        assert listing == rows(folder / "second.csv") and len(listing) == 45
        assert {"'=1+1", "''=b", "'tis", "007"} < {label for _, label, _ in listing}
        assert {split for *_, split in listing} == {"train", "validation"}
        for name in ("first.csv", "second.csv"):
            (folder / name).unlink()


def test_the_sheet_has_a_row_for_each_class(colours, tmp_path):
    for _made_then_replaced in range(2):
        assert cli("check", colours, "--sheet", tmp_path / "sheet.png") == 0
    bands = np.split(np.asarray(Image.open(tmp_path / "sheet.png")), len(COLOURS))
    means = np.array([band[20:-4, 4:100].mean(axis=(0, 1)) for band in bands])
    assert np.abs(means[:, None] - list(COLOURS.values())).sum(axis=2).argmin(axis=1).tolist() == [0, 1, 2, 3]


def test_a_users_own_files_are_not_replaced(tmp_path):
    data = class_folders(tmp_path / "data", 3, "ab")
    labels = "file,label,split\n" + "".join(f"{c}/00{n}.png,{c},train\n" for c in "ab" for n in range(3))
    own = {"photo.png": encode(picture()), "notes.csv": b"a,b\n", "labels.csv": labels.encode()}
    own["corrected.csv"] = b"\xef\xbb\xbffile,label,split\r\ndata/a/000.png,b,train\r\n"
    for name, content in own.items():
        flag = "--sheet" if name.endswith("png") else "--csv"
        assert cli("check", data, flag, write(tmp_path / name, content)) == 2
        assert (tmp_path / name).read_bytes() == content


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    risky = ["=A1", "007", "1E5", "1.50", "123456789012", "1-2", "MAR1", "Sept 2", "1:30", "5%", "(5)", "TRUE", "'007"]
    plain = ["7", "120", "'tis", "march hare", "1.jpg", "7up"]
    write_rows(tmp_path / "a.csv", ["text"], [[text] for text in risky + plain])
    written = [text for (text,) in rows(tmp_path / "a.csv")]
    assert written == [f"'{text}" for text in risky] + plain and as_written(written) == risky + plain
