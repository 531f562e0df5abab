"""CIFAR-10 with PRETRAINED weights: an ELM on the embeddings of DINOv2 (Oquab et al., 2023).

pip install -r examples/pretrained/requirements.txt
python examples/pretrained/cifar10.py [--images N]

The accuracy is mostly the pretrained network's. Its weights come from huggingface.co.
"""

import argparse
import runpy
import time
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel

import elm_native as elm

NETWORK = "facebook/dinov2-small"
SIDE = 168  # Twelve of the network's patches. Its usual 224 pixels would take twice as long.
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


@torch.inference_mode()
def embed(network: torch.nn.Module, images: np.ndarray) -> np.ndarray:
    parts = []
    for batch in torch.from_numpy(images).split(64):
        pixels = ((batch / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2)
        pixels = torch.nn.functional.interpolate(pixels, SIDE, mode="bilinear")
        parts.append(network(pixel_values=pixels).pooler_output)
    return torch.cat(parts).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=6000, help="how many to train on")
    count = parser.parse_args().images
    datasets = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "datasets.py"))
    images, labels, test_images, test_labels = datasets["cifar10"]()
    network = AutoModel.from_pretrained(NETWORK).eval()

    start = time.perf_counter()
    X = embed(network, images[:count])
    embedded = time.perf_counter()
    model = elm.fit(X, labels[:count], random_state=0)
    print(f"{count} images embedded in {embedded - start:.0f} s by the pretrained {NETWORK}")
    print(f"{model}, fitted in {time.perf_counter() - embedded:.1f} s")
    print(f"test accuracy {model.score(embed(network, test_images), test_labels):.2%}")


if __name__ == "__main__":
    main()
