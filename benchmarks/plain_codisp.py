"""CoDiSP's Algorithm 1 in ordinary batched PyTorch: the reference for speed and for gradients."""

import torch
from torch import nn
from torch.nn import functional


class PlainCoDiSP(nn.Module):
    """One network, from the stock layers, as the paper describes it."""

    def __init__(self, widths, n_labels, embedding_dim, hidden_dim, dropout=0.4):
        super().__init__()
        self.common = nn.Linear(sum(widths), embedding_dim)
        self.specific = nn.ModuleList(nn.Linear(width, embedding_dim) for width in widths)
        self.common_head = nn.Linear(embedding_dim, n_labels)
        self.dropout = nn.Dropout(dropout)
        self.cell = nn.LSTMCell(embedding_dim, hidden_dim)
        self.heads = nn.ModuleList(
            nn.Linear((t + 1) * hidden_dim, n_labels) for t in range(len(widths) + 1)
        )
        self.R = nn.Parameter(torch.zeros(n_labels, n_labels))

    def loss(self, views, Y, alpha=0.1, beta=100.0):
        """Return Eq. 8 for a batch: a list of (B, d_k) tensors and their (B, L) labels."""

        def cross_entropy(logits):
            return functional.binary_cross_entropy_with_logits(logits, Y, reduction="sum")

        common = self.common(torch.cat(views, dim=1)).relu()
        specific = [layer(x).relu() for layer, x in zip(self.specific, views, strict=True)]
        orthogonal = sum((common * s).sum(dim=1).square().sum() for s in specific)
        loss = alpha * orthogonal + beta * cross_entropy(self.common_head(common))
        state, previous, stacked = None, None, []
        for vector, head in zip([common, *specific], self.heads, strict=True):
            state = self.cell(self.dropout(vector), state)
            stacked.append(state[0])
            logits = head(torch.cat(stacked, dim=1))
            if previous is not None:
                logits = logits + previous @ self.R
            loss = loss + cross_entropy(logits)
            previous = logits.sigmoid()
        return loss


def fit_plain(blocks, Y, embedding_dim, hidden_dim, epochs, batch_size=64):
    """Standardise the arrays in ``blocks`` and train one network on them with Adam."""
    views = [torch.tensor((x - x.mean(0)) / x.std(0), dtype=torch.float32) for x in blocks]
    Y = torch.tensor(Y, dtype=torch.float32)
    network = PlainCoDiSP([x.shape[1] for x in views], Y.shape[1], embedding_dim, hidden_dim)
    optimiser = torch.optim.Adam(network.parameters())
    for _ in range(epochs):
        for rows in torch.randperm(len(Y)).split(batch_size):
            optimiser.zero_grad()
            network.loss([x[rows] for x in views], Y[rows]).backward()
            optimiser.step()
    return network
