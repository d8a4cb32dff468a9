"""The paper's occlusion map against Captum's, with the same weights, scan and patch.

python -m benchmarks.occlusion
"""

import functools
import resource
import time
from collections.abc import Callable

import jax
import numpy as np
from scipy.special import softmax

from benchmarks.timing import median_seconds, print_comparison
from mpo_jax.explain.occlusion import full_scan, occlusion
from mpo_jax.explain.patch import Patch
from mpo_jax.geometry.projection import project
from mpo_jax.geometry.sensors import get_sensor
from mpo_jax.models.cnn import CNN
from mpo_jax.simulation.drives import simulate_scan

NETWORK, PATCH, LABEL = CNN(6), Patch(), 5
SPARSE, DENSE = (32, 384), (192, 576)
BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


def inputs(shape: tuple[int, int]) -> tuple[dict, np.ndarray, np.ndarray]:
    """Random weights, since they do not change the time, a simulated panorama and its mean."""
    scan = simulate_scan("urban", 0, 0, 1, get_sensor("hdl32e"))
    image = project(scan, "hdl32e", shape).depth[..., None]
    variables = dict(jax.jit(NETWORK.init)(jax.random.key(0), image[None]))
    return variables, image, image.mean(axis=(0, 1))


def captum(variables: dict, image: np.ndarray, fill: np.ndarray) -> Callable[..., np.ndarray]:
    """Captum's map as a function of its memory format, batch size and stride."""
    import torch
    from captum.attr import Occlusion

    from benchmarks.torch_cnn import from_flax

    x = torch.tensor(image).permute(2, 0, 1)[None].contiguous()
    formats = {"default": torch.contiguous_format, "channels-last": torch.channels_last}
    peers = {}
    for name, layout in formats.items():
        network = torch.nn.Sequential(from_flax(variables, image.shape), torch.nn.Softmax(1))
        peers[name] = Occlusion(network.to(memory_format=layout))  # type: ignore[call-overload]

    def attribute(layout: str, batch: int, stride: int = 1) -> np.ndarray:
        window, strides = (1, PATCH.size, PATCH.size), (1, stride, stride)
        options = {"target": LABEL, "perturbations_per_eval": batch}
        return peers[layout].attribute(x, window, strides, float(fill[0]), **options)[0, 0].numpy()

    return attribute


def timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    result = np.asarray(work())
    return time.perf_counter() - start, result


def sparse() -> None:
    variables, image, fill = inputs(SPARSE)
    peer = captum(variables, image, fill)
    peer("default", 1, 8)
    settings = [(layout, batch) for layout in ("default", "channels-last") for batch in BATCH_SIZES]
    trials = {setting: timed(functools.partial(peer, *setting, 4))[0] for setting in settings}
    layout, batch = min(trials, key=trials.__getitem__)

    ours = functools.partial(occlusion, NETWORK, variables, image, fill, PATCH)
    first, scores = timed(ours)
    seconds = median_seconds({"mpo-jax": ours}) | {"mpo-jax, first call with compilation": first}
    compiled = full_scan.lower(NETWORK, variables, image, fill, PATCH).compile()
    seconds["mpo-jax's full scan"], full = timed(lambda: compiled(variables, image, fill))
    name = f"Captum at its best ({layout}, batch {batch})"
    seconds[name], falls = timed(lambda: peer(layout, batch))
    print_comparison(f"One map of {SPARSE}, with {scores.shape[:2]} places", seconds)

    whole = softmax(np.asarray(NETWORK.apply(variables, image[None]))[0])[LABEL]
    aligned = PATCH.spread(whole - scores[..., LABEL], image.shape)
    print(f"  largest difference from the full scan: {abs(scores - full).max():.1e}")
    print(f"  largest difference from Captum: {abs(aligned - falls).max():.1e}")


def dense() -> None:
    ours = functools.partial(occlusion, NETWORK, *inputs(DENSE), PATCH)
    ours()
    seconds, scores = timed(ours)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"One map of {DENSE}, with {scores.shape[:2]} places: {seconds:.2f} s, {peak:.2f} GB peak"
    )


if __name__ == "__main__":
    dense()  # First, so that the peak is not PyTorch's.
    sparse()
