"""Calls one public function in a process of its own, for `benchmarks.commands` to measure.

python -m benchmarks.functions NAME SCAN RUN [--again]
python -m benchmarks.functions NAME FOLDER ROWS,COLUMNS [--again]
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import mpo_jax
from benchmarks.timing import median_seconds

Call = Callable[[], object]


def _project(path: str, _: str) -> Call:
    return functools.partial(mpo_jax.project, mpo_jax.read_scan(path), "hdl32e", (32, 384))


def _describe(path: str, _: str) -> Call:
    pano = mpo_jax.project(mpo_jax.read_scan(path), "hdl32e")
    return lambda: mpo_jax.describe("ltp_ni", pano)


def _classify(method: Callable[[Any], Callable[[Any], object]]) -> Callable[[str, str], Call]:
    return lambda path, run: functools.partial(method(mpo_jax.load(run)), mpo_jax.read_scan(path))


def _map(method: str) -> Callable[[str, str], Call]:
    def prepare(path: str, run: str) -> Call:
        model = mpo_jax.load(run)
        return functools.partial(getattr(model, method), model.project(path), "urban")

    return prepare


def _builder(folder: str, shape: str) -> Any:
    import tfds_builders

    return tfds_builders.MpoSparse(path=folder, shape=shape)


def _examples(folder: str, shape: str) -> Call:
    examples = _builder(folder, shape).as_data_source("all")
    return lambda: [examples[i * len(examples) // 1000] for i in range(1000)]


# Each makes what its function takes, and returns the call.
SCAN_FUNCTIONS: dict[str, Callable[[str, str], Call]] = {
    "get_config": lambda *_: lambda: mpo_jax.get_config("sparse"),
    "read_scan": lambda path, _: lambda: mpo_jax.read_scan(path),
    "read_scans": lambda path, _: lambda: list(mpo_jax.read_scans(path)),
    "project": _project,
    "describe": _describe,
    "load": lambda _, run: lambda: mpo_jax.load(run),
    "model.predict": _classify(lambda model: model.predict),
    "stream.update": _classify(lambda model: model.stream().update),
    **{f"model.{m}": _map(m) for m in ("occlusion", "guided_backprop", "saliency", "grad_cam")},
}
DATASET_FUNCTIONS: dict[str, Callable[[str, str], Call]] = {
    "a TFDS builder, finding its dataset": lambda *inputs: lambda: _builder(*inputs),
    "its data source, 1,000 examples": _examples,
}


def main() -> None:
    name, first, second, *again = sys.argv[1:]
    call = (SCAN_FUNCTIONS | DATASET_FUNCTIONS)[name](first, second)
    if again:
        seconds = median_seconds({name: call}, repeats=9 if name in SCAN_FUNCTIONS else 1)
        print(f"{1e3 * seconds[name]:8.1f} ms")
    else:
        call()


if __name__ == "__main__":
    main()
