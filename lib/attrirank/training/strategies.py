"""How a fit turns a batch into an update: in one process, or in several with DeepSpeed ZeRO."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, distributed, nn
from torch.optim import Optimizer

ScorePairs = Callable[[Sequence[int]], Tensor]
"""The differentiable score of each of some pairs, by their indices."""
ComputeLosses = Callable[[Tensor], Tensor]
"""A batch's losses, from the scores of all its pairs."""

_CLIP_NORM = 1.0


class Descent:
    """This process does all of the work."""

    rank = 0

    def __init__(self, network: nn.Module, optimizer: Optimizer) -> None:
        self._network, self._optimizer = network, optimizer

    def step(self, pair_indices: Sequence[int], score_pairs: ScorePairs, compute_losses: ComputeLosses) -> Tensor:
        """Descend on the mean of a batch's losses, and give that mean."""
        loss = compute_losses(score_pairs(pair_indices)).mean()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), _CLIP_NORM)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.detach()

    def state(self) -> dict[str, Any]:
        """The weights, and this process's part of the optimiser's state."""
        return {"network": self._network.state_dict(), "optimizer": self._optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to a `state`."""
        self._network.load_state_dict(state["network"])
        self._optimizer.load_state_dict(state["optimizer"])

    def gathered(self, value: Any) -> list[Any]:
        """Each process's value."""
        return [value]

    def close(self) -> None:
        """Leave a network that can be saved."""


class ZeroDescent(Descent):
    """The processes of torch's group split each batch's pairs, the optimiser's state and, at stage 2, the gradients."""

    def __init__(self, network: nn.Module, optimizer: Optimizer, stage: int) -> None:
        import deepspeed

        super().__init__(network, optimizer)
        self.rank, self._size = distributed.get_rank(), distributed.get_world_size()
        settings = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_clipping": _CLIP_NORM,
            "zero_optimization": {"stage": stage, "reduce_bucket_size": 2**24, "allgather_bucket_size": 2**24},
        }
        self._engine = deepspeed.initialize(model=network, optimizer=optimizer, config=settings)[0]

    def step(self, pair_indices: Sequence[int], score_pairs: ScorePairs, compute_losses: ComputeLosses) -> Tensor:
        """A listwise loss needs all of a question's scores, so the processes exchange those before each computes it."""
        shard = slice(self.rank, None, self._size)
        local_indices = pair_indices[shard]
        # Every process joins the reduction of gradients, also in a last batch that has no pair for it.
        local_scores = score_pairs(local_indices or pair_indices[:1])[: len(local_indices)]
        scores = local_scores.new_zeros(len(pair_indices))
        scores[shard] = local_scores.detach()
        distributed.all_reduce(scores)
        scores[shard] = local_scores
        loss = compute_losses(scores).mean()
        self._engine.backward(loss * self._size)  # DeepSpeed averages the processes' gradients, which must be summed
        self._engine.step()
        return loss.detach()

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._engine.optimizer.refresh_fp32_params()  # ZeRO updates a copy of its part of the weights

    def gathered(self, value: Any) -> list[Any]:
        values = [None] * self._size
        distributed.all_gather_object(values, value)
        return values

    def close(self) -> None:
        self._engine.destroy()
        for parameter in self._network.parameters():  # they are views of one buffer, which safetensors refuses to save
            parameter.data = parameter.data.clone()
