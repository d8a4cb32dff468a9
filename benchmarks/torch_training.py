"""The paper's training in PyTorch, as the peer of the training benchmarks."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from benchmarks.torch_cnn import TorchCNN

BATCH = 64


class TorchTrainer:
    """Channels-last with fused AdamW. On a GPU, compiling also captures CUDA graphs."""

    def __init__(
        self, images: np.ndarray, labels: np.ndarray, compiled: bool, bfloat16: bool
    ) -> None:
        self.device = device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")  # As in JAX.
        self.network = TorchCNN(6, images.shape[1:]).to(device, memory_format=torch.channels_last)
        self.x, self.y = torch.from_numpy(images).to(device), torch.from_numpy(labels).to(device)
        self.columns, self.bfloat16 = torch.arange(images.shape[2], device=device), bfloat16
        self.loss, self.compiled = self._augmented_loss, compiled
        if compiled:
            self.loss = torch.compile(
                self.loss, mode="reduce-overhead" if device == "cuda" else None
            )
        self.reset()

    def reset(self) -> None:
        """New weights and moments, for the same compiled step."""
        for layer in self.network:
            getattr(layer, "reset_parameters", lambda: None)()
        self.optimizer = torch.optim.AdamW(
            self.network.parameters(), 1e-4, weight_decay=5e-4, fused=True
        )

    def epoch(self, scans: np.ndarray) -> float:
        """One pass. If compiled, it fills the last batch, so that nothing compiles twice."""
        order = np.random.default_rng().permutation(scans)
        if self.compiled:
            order = np.resize(order, len(order) + -len(order) % BATCH)
        self.network.train()
        for rows in torch.from_numpy(order).to(self.device).split(BATCH):
            self.optimizer.zero_grad()
            (last := self.loss(rows)).backward()
            self.optimizer.step()
        return last.item()

    @torch.inference_mode()
    def score(self, scans: np.ndarray) -> float:
        """The mean loss over batches. A CPU is fastest on small ones."""
        self.network.eval()
        size = 8 * BATCH if self.device == "cuda" else 16
        batches = torch.from_numpy(scans).to(self.device).split(size)
        return torch.stack([self._loss(self.x[rows], rows) for rows in batches]).mean().item()

    def _augmented_loss(self, rows: torch.Tensor) -> torch.Tensor:
        width = len(self.columns)
        draws = torch.randint(2 * width, (len(rows), 1), device=self.device)
        picks = (torch.where(draws < width, self.columns, -self.columns) + draws) % width
        picks = picks[:, None, :, None].expand(-1, *self.x.shape[1:])
        return self._loss(self.x[rows].gather(2, picks), rows)

    def _loss(self, batch: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device, torch.bfloat16, enabled=self.bfloat16):
            return cross_entropy(self.network(batch.permute(0, 3, 1, 2)), self.y[rows])
