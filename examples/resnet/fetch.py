#!/usr/bin/env python3
"""Downloads timm's weights for a ResNet, and the names of ImageNet's classes."""

import argparse
import json
import os
import sys
from pathlib import Path
from urllib.request import urlopen


def download(repository: str, file: str) -> bytes:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    try:
        with urlopen(f"{hub}/{repository}/resolve/main/{file}", timeout=60) as response:
            return bytes(response.read())
    except OSError as error:
        sys.exit(f"cannot download {file} of {repository}: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=("resnet18", "resnet50"))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    weights = download(f"timm/{arguments.model}.a1_in1k", "model.safetensors")
    labels = json.loads(download("microsoft/resnet-50", "config.json"))["id2label"]

    arguments.folder.mkdir(parents=True, exist_ok=True)
    (arguments.folder / f"{arguments.model}.safetensors").write_bytes(weights)
    lines = (f"{labels[str(index)]}\n" for index in range(len(labels)))
    (arguments.folder / "labels.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
