import csv
import io
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageSequence

from alexnet_tf import UserError
from alexnet_tf.trained import load
from tests.helpers import cli, encode, picture, write


def test_every_form_of_an_image_gives_one_answer(classifier, tmp_path):
    image, path = picture(), write(tmp_path / "a.png", encode(picture()))
    forms = [path, str(path), tmp_path, [path], encode(image), image, np.asarray(image), tf.constant(image)[None]]
    pixels, strings = tf.constant(image), [tf.constant(encode(image)), tf.constant([str(path)])]
    labelled = tf.data.Dataset.from_tensors((pixels, 0))
    forms += [pixels, [pixels], *strings, labelled, labelled.batch(4), tf.data.Dataset.from_tensors({"image": pixels})]
    with path.open("rb") as file:
        forms += [file, [file], io.BytesIO(encode(image))]
        answers = [classifier.predict(form) for form in forms]
        assert classifier.predict(file)[0].path == str(path)
    assert len({tuple(answer.scores) for (answer,) in answers}) == 1


def test_a_dataset_of_grey_pictures_may_end_in_a_batch_of_three(classifier):
    grey = np.array([picture(seed=seed).convert("L") for seed in range(7)])
    received = classifier.probabilities(tf.data.Dataset.from_tensor_slices(grey).batch(4))
    np.testing.assert_array_equal(received, classifier.probabilities(grey))


def test_what_is_no_image_is_refused_by_name(classifier, run):
    endless = tf.data.Dataset.from_tensors(np.asarray(picture())).repeat()
    for images, message in [(3, "received int"), (io.StringIO(), '"rb"'), (endless, "never ends"), (run, "is a run")]:
        with pytest.raises(UserError, match=message):
            classifier.predict(images)


def test_a_reused_frame_or_array_gives_each_its_own_answer(classifier):
    frames = [picture(seed=seed) for seed in range(5)]
    tiff = Image.open(io.BytesIO(encode(frames[0], "TIFF", save_all=True, append_images=frames[1:])))

    def camera():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    expected = classifier.probabilities(frames)
    assert len(np.unique(expected, axis=0)) == 5
    np.testing.assert_array_equal(classifier.probabilities(ImageSequence.Iterator(tiff)), expected)
    np.testing.assert_array_equal(classifier.probabilities(camera()), expected)


def test_weights_that_are_nan_are_an_error(run, tmp_path):
    broken = load(shutil.copytree(run, tmp_path / "run"))
    bias = broken.model.get_layer("fc8").bias
    bias.assign(bias * np.nan)
    with pytest.raises(UserError, match="answers are NaN"):
        broken.predict(picture())
    broken.model.save(broken.run.model_file)
    with pytest.raises(UserError, match="weights that are NaN.*fc8/bias"):
        load(broken.run.path)


def test_a_lower_precision_gives_nearly_the_same_float32(run, classifier):
    received = load(run, precision="mixed_bfloat16").probabilities(picture())
    assert received.dtype == np.float32
    assert 0 < np.abs(received - classifier.probabilities(picture())).max() < 0.05


def test_predict_writes_a_row_for_each_picture(run, classifier, tmp_path):
    photo, table = write(tmp_path / "a.png", encode(picture())), tmp_path / "answers.csv"
    assert [cli("predict", run, photo, "--csv", table, "--top", top) for top in (4, 1)] == [0, 0]
    (row,) = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    (best,) = classifier.predict(photo, top=3)
    assert [row[key] for key in ("file", "class", "class_2", "class_3")] == [str(photo), *best.classes]
    assert [float(row[key]) for key in row if "confidence" in key] == pytest.approx(best.scores, abs=1e-4)
    assert cli("predict", run, photo, "--csv", write(table, "file,notes\n")) == 2
    assert table.read_text() == "file,notes\n"


def test_ten_crops_average_the_softmax(classifier):
    square = np.asarray(picture(20, 20))
    views = [square[top : top + 16, left : left + 16] for top, left in [(0, 0), (0, 4), (4, 0), (4, 4), (2, 2)]]
    logits = classifier.model(np.float32(views + [view[:, ::-1] for view in views]))
    np.testing.assert_allclose(classifier.probabilities(square, 10)[0], np.mean(tf.nn.softmax(logits), 0), atol=1e-5)


def test_predict_goes_on_past_a_bad_file(run, colours, tmp_path, capsys):
    bad = write(tmp_path / "bad.jpg", b"<html>")
    assert cli("predict", run, bad, colours / "red", tmp_path / "gone.png", "--json", "--top", 2) == 2
    out, err = capsys.readouterr()
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["path"] for line in lines] == sorted(map(str, colours.glob("red/*")))
    assert all(len(line["classes"]) == 2 and line["scores"][0] >= line["scores"][1] for line in lines)
    assert "bad.jpg" in err and "gone.png: No such file" in err


def test_features_before_and_after_relu_by_tower_or_joined(run, classifier, colours, tmp_path):
    assert (
        cli("features", run, colours, "--layer", "conv1", "relu1", "conv1_b", "fc7", "--out", tmp_path / "f.npz") == 0
    )
    with np.load(tmp_path / "f.npz") as arrays:
        assert arrays["conv1"].shape == (80, 16, 16, 8) and arrays["conv1"].min() < 0
        np.testing.assert_array_equal(arrays["relu1"], arrays["conv1"].clip(0))
        np.testing.assert_array_equal(arrays["conv1_b"], arrays["conv1"][..., 4:])
        np.testing.assert_allclose(classifier.features(arrays["paths"][70])["fc7"][0], arrays["fc7"][70], atol=1e-4)
    with pytest.raises(UserError, match="no layer conv6"):
        classifier.features(colours, "conv6")


def test_features_pools_maps_and_replaces_only_its_own_files(run, classifier, tmp_path):
    photo, out = write(tmp_path / "a.png", encode(picture())), tmp_path / "f.npz"
    layers = ["conv2", "fc7"]
    plain = classifier.features(photo, layers)
    for pool, reduce in (("mean", np.mean), ("max", np.max)):
        assert cli("features", run, photo, "--layer", *layers, "--pool", pool, "--out", out) == 0
        with np.load(out) as arrays:
            np.testing.assert_allclose(arrays["conv2"], reduce(plain["conv2"], axis=(1, 2)), atol=1e-5)
            np.testing.assert_allclose(arrays["fc7"], plain["fc7"], atol=1e-5)

    np.savez(out, fc7=plain["fc7"], labels=[1], paths=plain["paths"])
    copy = shutil.copytree(run, tmp_path / "run")
    for other in (out, copy / "pictures.npz", max(copy.glob("checkpoints/*.npz")), write(tmp_path / "t.npz", "text")):
        before = other.read_bytes()
        assert cli("features", run, photo, "--out", other) == 2 and other.read_bytes() == before


def test_squashing_keeps_the_whole_image(classifier):
    whole = picture(90, 20).resize((16, 16), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(classifier.features(picture(90, 20), "images", squash=True)["images"][0], whole)


def test_the_convolutional_part_takes_any_size_and_is_differentiable(classifier):
    part, images = classifier.convolutional("pool5"), tf.constant(np.float32(picture(64, 40))[None])
    with tf.GradientTape() as tape:
        tape.watch(images)
        maps = part(images)
    assert maps.shape == (1, 4, 7, 16) and np.abs(tape.gradient(maps, images)).max() > 0
    square = np.asarray(picture(20, 20))
    np.testing.assert_allclose(part(square[None, 2:18, 2:18]), classifier.features(square, "pool5")["pool5"], atol=1e-4)
