import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from alexnet_tf import UserError, fit, load
from alexnet_tf.errors import NotLearning
from tests.helpers import class_folders, last_weights, metrics, tiny


def test_a_run_folder_is_whole_and_can_be_moved(run, colours, tmp_path):
    rows = metrics(run)
    assert [row["epoch"] for row in rows] == list(range(1, 9))
    assert rows[-1]["loss"] < rows[0]["loss"] and "val_top5" not in rows[0]
    assert 1 <= len(list(run.glob("checkpoints/*"))) <= 2
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()["tensors"]
    assert {"loss", "val_top1", "dead_relus/fc7", "update_size/conv1_a"} <= set(tags)
    moved = load(shutil.copytree(run, tmp_path / "moved"))
    assert moved.predict(colours / "red/000.png")[0].classes[0] == "red"


def test_both_kernel_paths_give_one_learning_curve(colours, run, tmp_path):
    fit(colours, out=tmp_path, **tiny(train={"epochs": 4}, runtime={"kernels": "fast"}))
    assert [row["loss"] for row in metrics(tmp_path)] == pytest.approx(
        [row["loss"] for row in metrics(run)[:4]], rel=1e-3
    )
    images = colours / "red"
    np.testing.assert_allclose(
        *(load(tmp_path, mode).probabilities(images) for mode in ("fast", "standard")), atol=1e-4
    )


def test_replicas_do_not_change_the_result(tmp_path):
    class_folders(tmp_path / "data/train", 12)
    class_folders(tmp_path / "data/val", 17, ["red"], seed=1)
    for replicas in (1, 2, 4):
        options = tiny(train={"epochs": 1}, model={"dropout": 0.5}, runtime={"replicas": replicas})
        fit(tmp_path / "data", out=tmp_path / str(replicas), **options)
        assert np.abs(last_weights(tmp_path / str(replicas)) - last_weights(tmp_path / "1")).max() < 1e-5
        assert metrics(tmp_path / str(replicas))[0] == pytest.approx(metrics(tmp_path / "1")[0], abs=1e-5)
    red = load(tmp_path / "4").probabilities(tmp_path / "data/val/red")[:, 3]
    assert metrics(tmp_path / "4")[0]["val_loss"] == pytest.approx(-np.log(red).mean(), abs=1e-5)


def test_a_batch_that_does_not_divide_names_the_nearest(colours, tmp_path):
    with pytest.raises(UserError, match="use 8 or 12"):
        fit(colours, out=tmp_path, **tiny(train={"batch_size": 10}, runtime={"replicas": 4}))


@pytest.mark.parametrize("seed", range(5))
def test_the_defaults_learn_easy_classes_from_every_seed(seed, tmp_path, monkeypatch):
    def stop_at_the_third(_display, _state, row):
        if row["epoch"] == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("alexnet_tf.training.display.Display.epoch", stop_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        fit(class_folders(tmp_path / "data", 32), out=tmp_path / "run", settings={"train.seed": seed})
    assert metrics(tmp_path / "run")[-1]["val_top1"] == 1


def test_a_set_smaller_than_the_batch_still_trains(tmp_path, capsys):
    fit(class_folders(tmp_path / "data", 3, "ab"), out=tmp_path / "run", **tiny(train={"batch_size": 128}))
    assert "the batch is 4" in capsys.readouterr().err
    assert metrics(tmp_path / "run")[-1]["step"] == 2


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_the_gpu_path_as_far_as_a_cpu_can_run_it(precision, colours, run, tmp_path):
    classifier = fit(colours, out=tmp_path, **tiny(runtime={"xla": True, "precision": precision, "replicas": 2}))
    assert [row["loss"] for row in metrics(tmp_path)] == pytest.approx(
        [row["loss"] for row in metrics(run)[:2]], rel=0.1
    )
    assert classifier.model.get_layer("conv1_a").compute_dtype == "float32"


@pytest.mark.parametrize(("rate", "verdict", "advice"), [(0, "stalled", "raise"), (1e6, "diverged", "0.01")])
def test_a_hopeless_rate_stops_early_and_says_why(rate, verdict, advice, colours, tmp_path):
    with pytest.raises(NotLearning, match=f"{verdict}.*{advice}.*`tune`"):
        fit(colours, out=tmp_path, **tiny(optimizer={"learning_rate": rate}, train={"epochs": 50}))
    assert len(metrics(tmp_path)) <= 1


def test_dead_relus_are_named(colours, tmp_path):
    with pytest.raises(NotLearning, match="stalled.*dead ReLUs.*100%.*0.0001"):
        fit(colours, out=tmp_path, **tiny(optimizer={"name": "adam", "learning_rate": 0.5}, train={"epochs": 60}))
    assert np.isfinite(last_weights(tmp_path)).all()


@pytest.mark.parametrize(("init", "rate"), [("paper", 0.01), ("he", 1e-6)])
def test_a_slow_start_is_not_stopped(init, rate, colours, tmp_path, capsys):
    slow = {"model": {"init": init}, "optimizer": {"learning_rate": rate}}
    fit(colours, out=tmp_path, **tiny(**slow, train={"epochs": 2, "min_epoch_steps": 50}))
    assert [row["at_chance"] for row in metrics(tmp_path)] == [True, True]
    note = capsys.readouterr().err
    assert "the network is alive" in note and ("--model.init he" in note) == (init == "paper")


def test_fine_tuning_keeps_the_network_and_replaces_the_head(run, classifier, tmp_path):
    data = class_folders(tmp_path / "data", 10, ["x", "y", "z"], seed=5)
    tuned = fit(data, out=tmp_path / "run", init=run, settings={"train.epochs": 1, "train.freeze": "conv4"})
    assert (tuned.classes, tuned.config.data.size) == (["x", "y", "z"], 20)
    assert tuned.model.get_layer("centre").mean == classifier.model.get_layer("centre").mean
    names = ["conv1_a", "conv4_b", "conv5_a", "fc7"]
    moved = [np.abs(tuned.model.get_layer(n).kernel - classifier.model.get_layer(n).kernel).max() for n in names]
    assert moved[:2] == [0, 0] and 0 < min(moved[2:]) <= max(moved) < 0.05
    with pytest.raises(UserError, match="--init keeps it"):
        fit(data, out=tmp_path / "other", init=run, settings={"model.dense": 7})


def test_fine_tuning_on_the_same_classes_keeps_the_head(run, colours, tmp_path):
    fit(colours, out=tmp_path, init=run, settings={"train.epochs": 1, "optimizer.learning_rate": 1e-6})
    assert metrics(tmp_path)[0]["val_top1"] == max(row["val_top1"] for row in metrics(run))
