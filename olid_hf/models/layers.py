"""Layers, losses and votes that the architectures share. Sequences are padded on the right."""

import torch
from torch import Tensor, nn

from .head import Heads


def take_steps(sequence: Tensor, steps: Tensor) -> Tensor:
    """`sequence[b, steps[b, t]]` for a [batch, length, size] sequence."""
    # A lookup copies whole rows, which is faster than `gather`.
    starts = torch.arange(sequence.size(0), device=steps.device).unsqueeze(1) * sequence.size(1)
    return nn.functional.embedding(starts + steps, sequence.flatten(0, 1))


def shift(sequence: Tensor, steps: int) -> Tensor:
    """Move a [batch, length, size] sequence later in time (or earlier), filling with zeros."""
    if steps > 0:
        return nn.functional.pad(sequence, (0, 0, steps, 0))[:, :-steps]
    return nn.functional.pad(sequence, (0, 0, 0, -steps))[:, -steps:]


class AttentionPooling(nn.Module):
    """A weighted sum over the steps in `mask`; zero where there are none.

    Scores are `query · tanh(Wh + b)` as in paper 1, or with no query `tanh(Wh + b)` as in paper 2.
    """

    def __init__(self, size: int, query_size: int | None) -> None:
        super().__init__()
        self.projection = nn.Linear(size, query_size or 1)
        self.query = nn.Linear(query_size, 1, bias=False) if query_size else nn.Identity()

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.query(torch.tanh(self.projection(states))).squeeze(-1)
        # A finite filler keeps a row with nothing to attend to from becoming NaN.
        weights = scores.masked_fill(~mask, -1e4).softmax(-1) * mask  # [batch, length]
        return (weights.unsqueeze(1) @ states).squeeze(1), weights


@torch.jit.script_if_tracing
def _peephole_steps(gate_inputs: Tensor, recurrent: Tensor, peepholes: Tensor) -> Tensor:
    # Scripted when traced, so that an ONNX export keeps a loop of any length.
    hidden = torch.zeros_like(gate_inputs[:, 0, : recurrent.size(1)])
    cell = torch.zeros_like(hidden)
    states = []
    for step in range(gate_inputs.size(1)):
        gates = gate_inputs[:, step] + hidden @ recurrent.t()
        to_input, to_forget, to_candidate, to_output = gates.chunk(4, -1)
        input_gate = torch.sigmoid(to_input + peepholes[0] * cell)
        forget_gate = torch.sigmoid(to_forget + peepholes[1] * cell)
        cell = forget_gate * cell + input_gate * torch.tanh(to_candidate)
        hidden = torch.sigmoid(to_output + peepholes[2] * cell) * torch.tanh(cell)
        states.append(hidden)
    return torch.stack(states, 1)


class PeepholeLSTM(nn.Module):
    """Paper 1's equations 1 to 6: an LSTM whose gates also see the cell state."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.input = nn.Linear(input_size, 4 * hidden_size)  # W
        self.recurrent = nn.Linear(hidden_size, 4 * hidden_size, bias=False)  # U
        self.peepholes = nn.Parameter(torch.empty(3, hidden_size))  # the diagonals of V

    def forward(self, inputs: Tensor) -> tuple[Tensor, None]:
        return _peephole_steps(self.input(inputs), self.recurrent.weight, self.peepholes), None


class BiLSTM(nn.Module):
    """Two one-way LSTMs. Unlike packed sequences, this is fast on a CPU and exports to ONNX."""

    def __init__(self, input_size: int, hidden_size: int, peephole: bool = False) -> None:
        super().__init__()
        self.forwards, self.backwards = (
            PeepholeLSTM(input_size, hidden_size)
            if peephole
            else nn.LSTM(input_size, hidden_size, batch_first=True)
            for _ in range(2)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        steps = torch.arange(inputs.size(1), device=inputs.device)
        reverse = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
        forwards, _ = self.forwards(inputs)
        backwards, _ = self.backwards(take_steps(inputs, reverse))
        return torch.cat([forwards, take_steps(backwards, reverse)], -1)


class BiLSTMStack(nn.Module):
    """Stacked BiLSTMs. With `residual`, the output is every layer's states side by side."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        dropout: float,
        residual: bool = False,
        peephole: bool = False,
    ) -> None:
        super().__init__()
        sizes = [input_size] + [2 * hidden_size] * (num_layers - 1)
        self.layers = nn.ModuleList(BiLSTM(size, hidden_size, peephole) for size in sizes)
        self.dropout = nn.Dropout(dropout)
        self.hidden_size = hidden_size
        self.layers_shown = num_layers if residual else 1
        self.output_size = 2 * hidden_size * self.layers_shown

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        outputs = []
        for layer in self.layers:
            states = layer(self.dropout(states), mask)
            outputs.append(states)
        return torch.cat(outputs[-self.layers_shown :], -1)

    def final_states(self, states: Tensor, mask: Tensor) -> Tensor:
        """Each direction's state after it has read the whole post."""
        last = take_steps(states, (mask.sum(1, keepdim=True) - 1).clamp(min=0)).squeeze(1)
        columns = torch.arange(self.output_size, device=states.device)
        return torch.where(columns // self.hidden_size % 2 == 0, last, states[:, 0])


def probabilities(heads: Heads, logits: Tensor) -> Tensor:
    """A softmax over each exclusive head, and a sigmoid for each independent label."""
    parts = [
        part.softmax(-1) if head.exclusive else part.sigmoid()
        for head, part in zip(heads, split_by_head(heads, logits), strict=True)
    ]
    return torch.cat(parts, -1)


def soft_loss(heads: Heads, logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy against `targets` of the logits' shape, in which NaN is unknown.

    An exclusive head's targets need not sum to one: their sum is its weight for that post.
    """
    total = logits.new_zeros(len(logits))
    for head, part, target in zip(
        heads, split_by_head(heads, logits), split_by_head(heads, targets), strict=True
    ):
        known, target = ~target.isnan(), target.nan_to_num()
        if head.exclusive:
            losses = -target * part.log_softmax(-1)
        else:
            losses = nn.functional.binary_cross_entropy_with_logits(part, target, reduction="none")
        total = total + (losses * known).sum(-1)
    return total.mean()


def mean_vote(heads: Heads, logits: Tensor) -> Tensor:
    """The logits of the mean probability, from [voters, batch, labels]."""
    voters = logits.new_tensor(float(len(logits))).log()
    parts = [
        part.log_softmax(-1).logsumexp(0) - voters
        if head.exclusive
        else _log_sigmoid(part).logsumexp(0) - _log_sigmoid(-part).logsumexp(0)
        for head, part in zip(heads, split_by_head(heads, logits), strict=True)
    ]
    return torch.cat(parts, -1)


def offence_margin(heads: Heads, logits: Tensor) -> Tensor:
    """How far the first head's last label, such as OFF, is ahead of its rivals."""
    worst = len(heads[0].labels) - 1
    if not heads[0].exclusive:
        return logits[..., worst]
    return logits[..., worst] - logits[..., :worst].amax(-1)


def split_by_head(heads: Heads, row: Tensor) -> list[Tensor]:
    return [row[..., columns] for columns in heads.columns.values()]


def _log_sigmoid(logits: Tensor) -> Tensor:
    return -nn.functional.softplus(-logits)  # In ONNX, `logsigmoid` underflows.
