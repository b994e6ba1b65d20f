"""The small network that says, for each patch, whether a thing is centred near it, and where."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Nearly every patch is background.
_FIRST_LOGIT = -3.0
# A box is at most e to this power times as large, or as small, as the usual example.
_SIZE_RANGE = 3.0


class Head(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.narrowing = nn.Conv2d(inputs, width, 1)
        self.near = nn.Conv2d(width, width, 3, padding=1)
        self.far = nn.Conv2d(width, width, 3, padding=2, dilation=2)
        # A logit, the centre's offset across and down, and the logarithms of width and height.
        self.output = nn.Conv2d(width, 5, 1)
        # What a patch shows is mostly linear in its features.
        self.shortcut = nn.Conv2d(inputs, 1, 1)

    def reset(self, generator: torch.Generator) -> None:
        """Draw the first weights, and leave the process's own random numbers alone."""
        with torch.no_grad():
            for parameter in self.parameters():
                parameter.zero_()
            for layer in (self.narrowing, self.near, self.far):
                bound = layer.weight[0].numel() ** -0.5
                layer.weight.uniform_(-bound, bound, generator=generator)

    def forward(self, features: Tensor, usual_size: float) -> tuple[Tensor, Tensor]:
        """From (n, rows, columns, inputs) to logits (n, rows, columns) and boxes (..., 4).

        `usual_size` and the boxes are in patches.
        """
        features = features.permute(0, 3, 1, 2)
        hidden = functional.gelu(self.narrowing(features))
        hidden = hidden + functional.gelu(self.near(hidden))
        hidden = hidden + functional.gelu(self.far(hidden))
        output = self.output(hidden).permute(0, 2, 3, 1)
        logits = _FIRST_LOGIT + output[..., 0] + self.shortcut(features)[:, 0]
        rows, columns = logits.shape[1:]
        centres = patch_centres(rows, columns) + output[..., 1:3] * usual_size / 2
        sizes = usual_size * output[..., 3:].clamp(-_SIZE_RANGE, _SIZE_RANGE).exp()
        return logits, corners(centres, sizes)


def patch_centres(rows: int, columns: int) -> Tensor:
    """Return x and y for each patch, as (rows, columns, 2)."""
    down, across = torch.meshgrid(torch.arange(rows), torch.arange(columns), indexing="ij")
    return torch.stack([across, down], dim=-1) + 0.5


def corners(centres: Tensor, sizes: Tensor) -> Tensor:
    return torch.cat([centres - sizes / 2, centres + sizes / 2], dim=-1)
