import base64
import re
import shutil

import numpy as np
import pytest

from alexnet_tf import fit
from alexnet_tf.reporting import figures
from tests.helpers import class_folders, cli, tiny, write

FIGURES = {"loss", "top1", "learning_rate", "kernels", "top5", "neighbours", "confusion", "mistakes", "batch"}


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    data = class_folders(tmp_path / "data/train", 10, ["<script>x", r"$\frac$ 猫"])
    for folder in data.iterdir():  # one picture under both labels, so that there is a mistake
        write(tmp_path / "data/test" / folder.name / "<b>$^$.png", (data / "<script>x/000.png").read_bytes())
    fit(data.parent, out=tmp_path / "run", **tiny())
    assert cli("report", tmp_path / "run") == 0
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;script&gt;x" in page and "&lt;b&gt;$^$.png" in page
    assert "<script>" not in page
    files = {path.stem: path.read_bytes() for path in tmp_path.glob("run/figures/*.png")}
    assert files.keys() == FIGURES
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert {base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in sources} == set(
        files.values()
    )


def test_a_run_with_no_model_yet_gets_its_curves(run, tmp_path):
    unfinished = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("model.keras"))
    assert cli("report", unfinished) == 0
    page = (unfinished / "report.html").read_text()
    assert "no model yet" in page and page.count("<img") == 3


def test_colourfulness():
    noise = np.random.default_rng(0).normal(size=(11, 11, 3, 48))
    assert figures.colourfulness(noise) == pytest.approx(2 / 3, abs=0.02)
    assert figures.colourfulness(noise[:, :, [0, 0, 0]]) == pytest.approx(0)
