"""Training across hosts with `jax.distributed`.

Process 0 leads: it alone validates, stops and writes. Before each epoch it sends the others the
state and the scans to train on, so they keep nothing, and need no shared disk.
"""

import contextlib
import dataclasses
import functools
import ipaddress
import os
import socket
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mpo_jax.errors import InputError
from mpo_jax.training.loader import DataLoader
from mpo_jax.training.network import Trainer
from mpo_jax.training.steps import TrainState


def join(coordinator: str, processes: int, process: int) -> None:
    """Waits for all processes. Process 0 listens at `coordinator`, and on no other address."""
    if is_loopback(coordinator.rpartition(":")[0].strip("[]")):
        # Gloo listens at the address of the machine's name, and JAX has no setting for another.
        if not is_loopback(name := socket.gethostname()):
            raise InputError(
                f"--coordinator={coordinator} is for one machine, but JAX would also listen on "
                f"the network, as {name}; start one process, which uses all cores or GPUs"
            )
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
        heartbeat_timeout_seconds=30,
    )
    # The first exchange has a short time limit, so it must come before any slow preparing.
    multihost_utils.sync_global_devices("joined")


def is_loopback(host: str) -> bool:
    """Whether a name or address stands for loopback addresses alone."""
    try:
        addresses = socket.getaddrinfo(host, None)
    except socket.gaierror:  # A cluster's name may resolve only once that host is up.
        return False
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in addresses)


def check_same_job(job: str) -> None:
    """Refuses to go on unless every process has this hexadecimal fingerprint."""
    jobs = multihost_utils.process_allgather(np.frombuffer(bytes.fromhex(job), np.uint8))
    if (jobs != jobs[0]).any():
        raise InputError("the hosts differ in their config or their scans; give all the same")


@contextlib.contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not any(library in str(error).lower() for library in ("gloo", "nccl")):
            raise
        raise ConnectionError("another host has stopped; start all again to resume") from error


@dataclasses.dataclass(frozen=True)
class MultiHostTrainer(Trainer):
    """A trainer whose epochs run on the devices of all hosts."""

    def run_epoch(
        self, state: TrainState, indices: np.ndarray, epoch: int, advance: Callable[[int], object]
    ) -> tuple[TrainState, np.ndarray]:
        """On process 0."""
        _, chosen, state = self._exchange(epoch, indices, state)
        return self._shared_epoch(epoch, chosen, state, advance)

    def assist(self) -> None:
        """On the others: helps with each epoch until process 0 calls `dismiss`."""
        blank = self.start().state
        while (order := self._exchange(0, np.empty(0, int), blank))[0]:
            self._shared_epoch(*order, advance=lambda scans: None)  # type: ignore[misc]

    def dismiss(self) -> None:
        """On process 0."""
        self._exchange(0, np.empty(0, int), self.start().state)

    @_in_contact()
    def _exchange(self, epoch: int, indices: np.ndarray, state: TrainState) -> Any:
        chosen = np.bincount(indices, minlength=len(self.loader.labels)).astype(np.int32)
        return multihost_utils.broadcast_one_to_all(jax.device_get((epoch, chosen, state)))

    @_in_contact()
    def _shared_epoch(
        self, epoch: int, chosen: np.ndarray, state: TrainState, advance: Callable[[int], object]
    ) -> tuple[TrainState, np.ndarray]:
        return jax.device_get(
            self._all_hosts.run_epoch(state, np.flatnonzero(chosen), int(epoch), advance)
        )

    @functools.cached_property
    def _all_hosts(self) -> Trainer:
        loader = DataLoader(self.loader.images, self.loader.labels, jax.devices())
        return Trainer(self.network, self.settings, loader, self.seed)
