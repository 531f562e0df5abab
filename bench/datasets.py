"""The larger data sets, from the folder that ELM_NATIVE_DATA names."""

import csv
import functools
import gzip
import io
import os
import tarfile
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ.get("ELM_NATIVE_DATA", Path(__file__).parents[2] / "shared" / "data"))


class MissingDataError(FileNotFoundError):
    pass


def locate(name: str) -> Path:
    path = FOLDER / name
    if not path.exists():
        raise MissingDataError(f"{path} is missing; set ELM_NATIVE_DATA to the data folder")
    return path


@functools.cache
def table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the last column of a numeric CSV set: labels, or floats for concrete."""
    with locate(f"{name}.csv").open(newline="") as file:
        cells = np.array(list(csv.reader(file))[1:])
    return cells[:, :-1].astype(float), cells[:, -1].astype(float if name == "concrete" else str)


@functools.cache
def mnist(part: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows of 784 uint8 pixels and their labels, for the part "train" or "t10k"."""

    def read(kind: str, header_bytes: int) -> np.ndarray:
        content = gzip.decompress(locate(f"mnist/{part}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)


def split(n_rows: int, n_train: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng(seed).permutation(n_rows)
    return order[:n_train], order[n_train:]


def mnist_images(part: str) -> tuple[np.ndarray, np.ndarray]:
    rows, labels = mnist(part)
    return rows.reshape(-1, 28, 28), labels


@functools.cache
def cifar10() -> tuple[np.ndarray, ...]:
    """Training images and labels, then test images and labels, of the JPEG copy; shuffled."""
    from PIL import Image

    found = {"train": [], "test": []}
    with tarfile.open(locate("cifar10-jpeg.tar.xz"), "r|xz") as archive:
        for member in archive:
            if member.name.endswith(".jpg"):
                part, label, _ = member.name.split("/")[-3:]
                image = Image.open(io.BytesIO(archive.extractfile(member).read()))
                found[part].append((member.name, np.asarray(image.convert("RGB")), label))
    arrays = []
    for items in found.values():
        _, images, labels = zip(*sorted(items, key=lambda item: item[0]), strict=True)
        order = np.random.default_rng(0).permutation(len(items))
        arrays += [np.array(images)[order], np.array(labels)[order]]
    return tuple(arrays)


def table_index(folder: str = "tables"):
    """The benchmark tables by name: their task, and the errors recorded for the peers."""
    import pandas as pd

    index, peers = (
        pd.read_csv(locate(f"{folder}/{name}.tsv"), sep="\t", index_col=0)
        for name in ("INDEX", "PEERS")
    )
    return index.join(peers)


def benchmark_table(name: str, task: str, folder: str = "tables"):
    """A frame and its target: floats, or class numbers. Outside text/, strings are categorical."""
    import pandas as pd

    if folder == "tables":
        X = pd.read_csv(locate(f"tables/{name}.csv.gz"), keep_default_na=False, na_values=[""])
    else:
        X = pd.read_parquet(locate(f"{folder}/{name}.parquet"))
    y = X.pop("target")
    labels = [column for column in X if X[column].dtype.kind not in "iufb" and folder != "text"]
    X = X.astype(dict.fromkeys(labels, "category"))
    is_regression = task == "regression"
    return X, y.to_numpy(float) if is_regression else np.unique(y, return_inverse=True)[1]
