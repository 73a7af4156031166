import ast
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import alexnet_tf
from alexnet_tf.__main__ import COMMANDS
from alexnet_tf.config import Config, flatten
from alexnet_tf.presets import PRESETS, read_settings
from alexnet_tf.training.recipe import resolve
from tests.helpers import class_folders, cli, start, write

# Each line imports only from itself and those above it.
LAYERS = [
    "errors console files spreadsheets startup",
    "config presets runs cli",
    "devices memory runtime",
    "nn",
    "kernels",
    "data",
    "evaluation",
    "weights",
    "training",
    "inference",
    "serving reporting",
    "trained models",
    "api",
    " ".join(COMMANDS),
    "__init__ __main__",
]


def test_imports_go_one_way():
    level = {name: number for number, line in enumerate(LAYERS) for name in line.split()}
    package = Path(alexnet_tf.__file__).parent
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("alexnet_tf."):
                assert level[node.module.split(".")[1]] <= level[own], f"{path} imports {node.module}"


def test_help_does_not_load_tensorflow():
    script = """
import contextlib, sys
from alexnet_tf.__main__ import COMMANDS, main
main([])
for name in COMMANDS:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
assert not {"tensorflow", "numpy"} & sys.modules.keys()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).count("usage:") == len(COMMANDS) + 1


@pytest.mark.parametrize(("call", "is_lean"), [("main()", True), ("alexnet_tf.load(sys.argv[2])", False)])
def test_only_a_command_leaves_out_keras_optional_imports(call, is_lean, run, colours):
    script = f"""
import sys, alexnet_tf
from alexnet_tf.__main__ import main
{call}
print("sklearn" not in sys.modules)
import sklearn, scipy.sparse
"""
    output = subprocess.check_output([sys.executable, "-c", script, "predict", run, colours / "red/000.png"], text=True)
    assert output.splitlines()[-1] == str(is_lean)


def test_a_command_prints_results_and_no_chatter(run, colours):
    out, err = start("predict", run, colours / "red/000.png").communicate()
    assert (out.count("\n"), err) == (1, "") and "000.png: red " in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train no/such/folder", "does not exist"),
        ("train --train.epoch 3", "did you mean --train.epochs"),
        ("train --train.epochs many", "train.epochs cannot be 'many'"),
        ("train --optimizer.learning_rate -1", "greater than or equal to 0"),
        ("train --model.widths 1,2", "too few items"),
        ("train --model.dense 409600", "less than or equal to 16384"),
        ("train --config cifar10 --model.crop 512 --model.dense 9000", "lower model.crop"),
        ("train --model.lrn_k 1e-6", "model.lrn_k cannot be"),
        ("train --lr 0.1", "did you mean --optimizer.learning_rate"),
        ("train --config cifar", "did you mean cifar10"),
        ("train --config paper --model.crop 32", "--config cifar10"),
        ("train RUN", "--init"),
        ("evaluate DATA", "not a run folder"),
        ("predict RUN DATA --crops 3", "invalid choice"),
        ("features RUN DATA --out photo.jpg", ".npz"),
        ("tune --tune.learning_rate 1,0.1", "low to high"),
        ("trian", "did you mean train"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, message, run, colours, capsys):
    assert cli(*({"RUN": run, "DATA": colours}.get(word, word) for word in arguments.split())) == 2
    out, err = capsys.readouterr()
    assert not out and message in err.splitlines()[-1] and err.splitlines()[-1].startswith("error: ")


def test_flags_beat_files_which_beat_the_automatic_preset(colours, tmp_path):
    first = write(tmp_path / "first.yaml", "train: {epochs: 3, seed: 4, batch_size: 5}")
    second = write(tmp_path / "second.yaml", "train.seed: 6\ntrain.epochs: 7\nmodel:\n")
    config = resolve(colours, [first, second], None, {"train.epochs": 8})[1]
    assert (config.train.epochs, config.train.seed, config.train.batch_size, config.model.crop) == (8, 6, 5, 32)
    assert resolve(colours, [first, "paper"], None, {})[1].model == Config().model


def test_the_automatic_preset_follows_image_size(tmp_path, capsys):
    resolve(class_folders(tmp_path, 2, side=100), [], None, {})
    assert "Preset: photos" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_people_save_it(encoding, tmp_path):
    path = write(tmp_path / "a.yaml", "# café\r\noptimizer:\r\n  learning_rate: 1e-3\r\n".encode(encoding))
    assert Config.of(read_settings(path)).optimizer.learning_rate == 0.001


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_holds_only_what_differs_from_its_base(name):
    own = flatten(yaml.safe_load(PRESETS[name].read_text()))
    base = own.pop("base", "paper")
    under = Config.of(read_settings(PRESETS.get(base) or PRESETS[name].with_stem(f"_{base}"))).settings()
    assert [key for key, value in own.items() if value == under[key]] == []


def test_another_update_rule_gets_a_rate_that_suits_it(colours):
    def rate_and_decay(preset, **flags):
        optimizer = resolve(colours, preset, None, {f"optimizer.{key}": x for key, x in flags.items()})[1].optimizer
        return optimizer.learning_rate, optimizer.weight_decay

    assert rate_and_decay("paper", name="sgd") == (0.01, 5e-4) and rate_and_decay("paper", name="adam") == (1e-4, 0.05)
    assert rate_and_decay("photos", name="sgd") == (0.02, 5e-4)
    assert rate_and_decay([], name="adam", learning_rate=0.5) == (0.5, 0.05)


def test_a_presets_length_follows_the_size_of_the_set(colours):
    usual = read_settings("photos")["train.epochs"]
    lengths = [resolve(colours, "photos", None, {"train.epochs_for": n})[1].train.epochs for n in (80, 10, 10**6)]
    assert lengths == [usual, round(usual / 2), round(usual * 1.5)]
    assert resolve(colours, "photos", None, {"train.epochs": 7})[1].train.epochs == 7


def test_a_files_base_is_a_preset_and_not_the_users_own_choice(colours, tmp_path):
    mine = write(tmp_path / "mine.yaml", "base: photos\ntrain: {epochs: 7}\noptimizer: {name: adam}")
    config = resolve(colours, mine, None, {})[1]
    assert (config.model.crop, config.train.epochs, config.optimizer.learning_rate) == (128, 7, 0.001)


def test_help_shows_choices_and_no_values_that_will_not_run(capsys):
    with pytest.raises(SystemExit):
        cli("train", "--help")
    text = capsys.readouterr().out
    assert "--optimizer.name sgd|adam|muon" in text and "4096" not in text
