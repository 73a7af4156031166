"""Write docs/settings.md from alexnet_tf/config.py: python scripts/list_settings.py"""

import json
from pathlib import Path

from alexnet_tf.config import DESCRIPTIONS, Config

TARGET = Path(__file__).parents[1] / "docs/settings.md"
HEADING = """# Settings

Give one as a flag (`--train.epochs 10`, `--model.widths 24,64,96,96,64`), in a YAML file (`train: {epochs: 10}`), or
in `fit`'s `settings`. The defaults are the paper's; each preset in `configs/` changes some.

| key | default | meaning |
|---|---|---|
"""


def page() -> str:
    rows = (
        f"| `{key}` | `{json.dumps(value)}` | {DESCRIPTIONS[key]} |\n" for key, value in Config().settings().items()
    )
    return HEADING + "".join(rows)


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8")
