import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest
import tensorflow as tf
from keras.callbacks import LambdaCallback

from alexnet_tf import UserError, fit, load
from alexnet_tf.errors import Interrupted
from alexnet_tf.files import locked
from alexnet_tf.training import recorder
from alexnet_tf.training.state import State
from alexnet_tf.training.trainer import Trainer
from tests.helpers import TINY, TINY_MODEL, class_folders, cli, last_weights, metrics, start, tiny, tiny_flags, write

LONG = {"train": {"epochs": 40}, "optimizer": {"patience": 3}}


@pytest.fixture(scope="module")
def uninterrupted(colours, tmp_path_factory):
    folder = tmp_path_factory.mktemp("uninterrupted")
    fit(colours, out=folder, **tiny(**LONG))
    assert metrics(folder)[-1]["learning_rate"] < metrics(folder)[0]["learning_rate"]
    return folder


@pytest.fixture
def copy(uninterrupted, tmp_path):
    return shutil.copytree(uninterrupted, tmp_path / "copy")


def assert_same_run(run, reference):
    np.testing.assert_array_equal(last_weights(run), last_weights(reference))
    assert metrics(run) == metrics(reference)
    for ours, theirs in zip(load(run).model.get_weights(), load(reference).model.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def wait_for_epoch(process, epoch):
    assert any(line.startswith(f"epoch {epoch}/") for line in process.stderr)


def test_a_signal_finishes_the_step_and_the_run_resumes_exactly(colours, uninterrupted, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_LARGE", 0)  # the reference saved beside its steps, and this run waits
    signals, add_step = {6: signal.SIGINT, 101: signal.SIGTERM}, State.add_step

    def add_step_and_signal(state, *results):
        add_step(state, *results)
        if state.step in signals:
            signal.raise_signal(signals[state.step])

    monkeypatch.setattr(State, "add_step", add_step_and_signal)
    for step in signals:
        with pytest.raises(Interrupted, match=f"after step {step + 1}. Run the same command"):
            fit(colours, out=tmp_path, **tiny(**LONG))
    fit(colours, out=tmp_path, **tiny(**LONG))
    assert_same_run(tmp_path, uninterrupted)


def test_a_killed_run_resumes_exactly(colours, uninterrupted, tmp_path):
    with start("train", colours, "--out", tmp_path, *tiny_flags(**LONG, runtime={"checkpoint_minutes": 1e-9})) as job:
        wait_for_epoch(job, 3)
        job.kill()
    assert len(metrics(tmp_path)) < 40
    fit(colours, out=tmp_path, **tiny(**LONG))
    assert_same_run(tmp_path, uninterrupted)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(colours, uninterrupted, copy, capsys):
    newest = max(copy.glob("checkpoints/*"))
    content = bytearray(newest.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 300] = bytes(range(1, 101)) * 3
    newest.write_bytes(content)
    fit(colours, out=copy, **tiny(**LONG))
    assert f"{newest} is damaged" in capsys.readouterr().err
    assert_same_run(copy, uninterrupted)


def test_a_run_extends_on_other_replicas_with_its_data_moved(colours, uninterrupted, copy, tmp_path):
    moved = shutil.copytree(colours, tmp_path / "moved")
    fit(moved, out=copy, **tiny(**LONG | {"train": {"epochs": 41}}, runtime={"replicas": 2}))
    assert metrics(copy)[:-1] == metrics(uninterrupted)


def test_a_full_disk_leaves_the_last_checkpoint(colours, uninterrupted, copy, monkeypatch):
    def fill_up(path, *arrays, savez=np.savez, **named):
        if path.parent.name != "checkpoints":
            return savez(path, *arrays, **named)
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(np, "savez", fill_up)
    with pytest.raises(UserError, match="checkpoints.*No space left"):
        fit(colours, out=copy, **tiny(**LONG | {"train": {"epochs": 41}}))
    assert len(os.listdir(copy / "checkpoints")) == 2
    np.testing.assert_array_equal(last_weights(copy), last_weights(uninterrupted))


def test_nothing_is_overwritten(colours, copy, tmp_path):
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    with pytest.raises(UserError, match="train.seed was 0, now 1"):
        fit(colours, out=copy, **tiny(**LONG | {"train": {"epochs": 40, "seed": 1}}))
    with pytest.raises(UserError, match="the data was 80 images.*now 84 images.*init="):
        fit(class_folders(tmp_path / "more", 21), out=copy, **tiny(**LONG))
    with pytest.raises(UserError, match="already trained 40"):
        fit(colours, out=copy, **tiny(**LONG | {"train": {"epochs": 3}}))
    with locked(copy), pytest.raises(UserError, match="another job"):
        fit(colours, out=copy, **tiny(**LONG))
    with pytest.raises(UserError, match="not a run folder"):
        fit(colours, out=write(tmp_path / "mine/config.yaml", "mine").parent, **tiny())
    assert before == {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}


def test_the_default_kernels_precision_and_optimizer_resume_exactly(colours, tmp_path):
    def fit_until(step, folder):
        stop = LambdaCallback(
            on_train_batch_end=lambda batch, logs: batch == step and signal.raise_signal(signal.SIGINT)
        )
        fit(colours, out=tmp_path / folder, epochs=1, batch_size=16, callbacks=[stop])

    fit_until(None, "whole")
    with pytest.raises(Interrupted):
        fit_until(2, "parts")
    fit_until(None, "parts")
    assert_same_run(tmp_path / "parts", tmp_path / "whole")


@pytest.mark.parametrize("fine_tunes", [False, True])
def test_a_file_whose_values_the_start_adjusted_is_taken_again(fine_tunes, run, colours, tmp_path):
    settings = TINY | {"data": {"size": 12, "border": 0, "grey_range": None}, "train": {"epochs": 2, "epochs_for": 10}}
    file = write(tmp_path / "mine.yaml", json.dumps(settings | {"model": TINY_MODEL | {"dense": 8}}))
    first, again = (fit(colours, file, tmp_path / "run", run if fine_tunes else None).config for _ in range(2))
    assert first == again and (first.train.epochs, first.data.size) == (1, 20 if fine_tunes else 18)
    assert fit(colours, file, tmp_path / "run", epochs=2).config.train.epochs == 2


def test_a_model_without_checkpoints_is_kept(colours, copy):
    before = (copy / "model.keras").read_bytes()
    for checkpoint in copy.glob("checkpoints/*"):
        checkpoint.unlink()
    with pytest.raises(UserError, match="no checkpoints.*init="):
        fit(colours, out=copy, **tiny(**LONG))
    assert (copy / "model.keras").read_bytes() == before


def test_a_deleted_model_is_written_again_if_a_checkpoint_holds_it(colours, tmp_path):
    options = tiny(train={"epochs": 1, "calibrate": True})
    expected = fit(colours, out=tmp_path, **options).probabilities(colours)
    (tmp_path / "model.keras").unlink()
    with pytest.raises(UserError, match="is gone: repeat the `train` command"):
        load(tmp_path)
    np.testing.assert_array_equal(fit(colours, out=tmp_path, **options).probabilities(colours), expected)

    (tmp_path / "model.keras").unlink()
    next(tmp_path.glob("checkpoints/*")).rename(tmp_path / "checkpoints/step-000000009.npz")
    with pytest.raises(UserError, match="no checkpoint holds its epoch, 1"):
        fit(colours, out=tmp_path, **options)


@pytest.mark.parametrize("fine_tunes", [False, True])
def test_a_run_that_ran_out_of_memory_takes_the_smaller_batch(fine_tunes, run, colours, tmp_path, monkeypatch):
    def run_out(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM")

    options = {"init": run} if fine_tunes else tiny()
    with monkeypatch.context() as patch, pytest.raises(UserError, match="lower train.batch_size"):
        patch.setattr(Trainer, "step", run_out)
        fit(colours, out=tmp_path, **options)
    assert fit(colours, out=tmp_path, **options, epochs=0, batch_size=8).config.train.batch_size == 8


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "metrics.jsonl", "pictures.npz"])
def test_a_damaged_file_gets_one_line(name, copy, capsys):
    (copy / name).write_text('{"epoch": 1, "lo' * (name == "metrics.jsonl"))
    assert cli("report" if name == "metrics.jsonl" else "evaluate", copy) == 2
    assert f"{name} is damaged" in capsys.readouterr().err.splitlines()[-1]


def test_another_preset_is_refused_in_a_run_that_has_begun(colours, copy):
    with pytest.raises(UserError, match="the preset was paper, now cifar10"):
        fit(colours, "cifar10", copy)


def start_cluster(data, folder):
    with socket.socket() as first, socket.socket() as second:
        for each in (first, second):
            each.bind(("127.0.0.1", 0))
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    chief, worker = (
        os.environ | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})}
        for index in range(2)
    )
    call = f"fit({str(data)!r}, out={str(folder / '1')!r}, **{tiny(**LONG)})"
    script = f"from alexnet_tf import fit; print({call}.model.get_layer('fc8').bias.numpy().tolist())"
    return [
        start("train", data, "--out", folder / "0", *tiny_flags(**LONG), env=chief),
        subprocess.Popen([sys.executable, "-c", script], stdout=PIPE, stderr=PIPE, text=True, env=worker),
    ]


def test_two_workers_survive_a_kill_and_equal_one_machine(colours, uninterrupted, tmp_path):
    jobs = start_cluster(colours, tmp_path)
    try:
        wait_for_epoch(jobs[0], 2)
        jobs[1].kill()
        assert "lost contact with another worker" in jobs[0].communicate(timeout=120)[1]
        assert jobs[0].returncode == 2
        jobs += start_cluster(colours, tmp_path)
        outputs, progress = zip(*(job.communicate(timeout=120) for job in jobs[2:]), strict=True)
        assert all("Resuming after step" in text for text in progress)
    finally:
        for job in jobs:
            job.kill()
            job.wait()
    assert [job.returncode for job in jobs[2:]] == [0, 0] and not (tmp_path / "1").exists()
    assert json.loads(outputs[1]) == load(tmp_path / "0").model.get_layer("fc8").bias.numpy().tolist()
    assert np.abs(last_weights(tmp_path / "0") - last_weights(uninterrupted)).max() < 1e-4
