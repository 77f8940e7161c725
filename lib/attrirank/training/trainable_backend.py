"""Adds what fine-tuning needs to the general backend: a linear output layer, and saving."""

import shutil
from pathlib import Path

import torch
from safetensors.torch import save
from sentence_transformers.base.modules import Dense
from torch import nn

from attrirank.models.cross_encoder.general_backend import CrossEncoderBackend, recompute_in_float32


class TrainableBackend(CrossEncoderBackend):
    """`head` is a linear layer with a bias whose output is the score, so that a fit can rescale and shift the scores.

    A model without such a layer, such as a yes/no language model, gets one that starts as the identity function.
    """

    def __init__(self, directory: str, dtype: str, trained: Path | None = None) -> None:
        super().__init__(directory, dtype, trained)
        self.head = self._find_head() or self._append_head()

    def trained_weights(self) -> dict[str, nn.Parameter]:
        """Return the trainable parameters by name."""
        return {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}

    def save(self, directory: Path) -> None:
        """Save a model that `sentence_transformers.CrossEncoder` loads with the same scores."""
        self._encoder.save_pretrained(str(directory), create_model_card=False)
        # safetensors creates its files with mode 0600, whereas modules.json has the mode that the umask gives.
        for path in directory.rglob("*.safetensors"):
            shutil.copymode(directory / "modules.json", path)

    def save_trained(self, path: Path) -> None:
        """Save the trainable parameters to `path` in safetensors format."""
        path.write_bytes(save({name: weight.data for name, weight in self.trained_weights().items()}))

    def _find_head(self) -> nn.Linear | None:
        last_module = self._encoder[-1]
        is_linear_module = (
            isinstance(last_module, Dense)
            and isinstance(last_module.activation_function, nn.Identity)
            and not last_module.use_residual
        )
        if len(self._encoder) > 1 and not is_linear_module:
            return None
        head = self._find_output_layers()[-1]
        return head if head.bias is not None else None

    def _append_head(self) -> nn.Linear:
        module = Dense(
            in_features=1,
            out_features=1,
            activation_function=nn.Identity(),
            init_weight=torch.ones(1, 1),
            init_bias=torch.zeros(1),
            module_input_name="scores",
        )
        self._encoder.append(module.to(self._encoder.device))
        head: nn.Linear = module.linear
        head.register_forward_hook(recompute_in_float32)
        return head
