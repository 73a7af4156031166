import json
import shutil
from pathlib import Path

import pytest

from alexnet_tf import UserError, fit, load
from alexnet_tf.inference.evaluation import evaluate
from alexnet_tf.runs import Run
from tests.helpers import metrics

RELEASED = sorted(Path(__file__).parent.glob("fixtures/run_format_*"))


@pytest.mark.parametrize("fixture", RELEASED, ids=lambda path: path.name)
def test_a_released_run_opens_scores_and_resumes(fixture, tmp_path):
    run, (first,) = shutil.copytree(fixture, tmp_path / "run"), metrics(fixture)
    assert evaluate([run], split="validation").summary()["loss"] == pytest.approx(first["val_loss"], abs=1e-4)
    fit(config=run / "config.yaml", out=run, settings={"train.epochs": 2})
    assert metrics(run)[0] == first and metrics(run)[1]["loss"] < first["loss"]


def test_a_preset_may_gain_a_setting_that_is_newer_than_a_run():
    run = Run(RELEASED[0])
    run.check_settings(run.config().changed({"optimizer.min_warmup_steps": 75}))
    with pytest.raises(UserError, match="optimizer.warmup_epochs was"):
        run.check_settings(run.config().changed({"optimizer.warmup_epochs": 75}))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    run = shutil.copytree(RELEASED[0], tmp_path / "run")
    (run / "run.json").write_text(json.dumps({"format": 999}))
    with pytest.raises(UserError, match="upgrade"):
        load(run)
