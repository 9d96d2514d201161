"""Train a small Transformer to continue text, character by character, on the reference that ships with Python."""

from pydoc_data.topics import topics

import torch
import torch.nn.functional as F
from progress import show_progress
from torch import nn

CONTEXT, WIDTH, BATCH, STEPS = 48, 96, 16, 600


class LanguageModel(nn.Module):
    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.symbols = nn.Embedding(symbols, WIDTH)
        self.positions = nn.Parameter(torch.randn(CONTEXT, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0.0, activation="gelu", batch_first=True)
        self.layers = nn.TransformerEncoder(layer, 2)
        self.head = nn.Linear(WIDTH, symbols)

    def forward(self, codes: torch.Tensor) -> torch.Tensor:
        length = codes.size(1)
        mask = nn.Transformer.generate_square_subsequent_mask(length)
        return self.head(self.layers(self.symbols(codes) + self.positions[:length], mask, is_causal=True))


def main() -> None:
    torch.manual_seed(0)
    text = " ".join("".join(topics.values()).split())
    alphabet = sorted(set(text))
    code_of = {character: code for code, character in enumerate(alphabet)}
    windows = torch.tensor([code_of[character] for character in text]).unfold(0, CONTEXT + 1, 1)

    model = LanguageModel(len(alphabet))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=5e-3, total_steps=STEPS)
    for step in range(1, STEPS + 1):
        batch = windows[torch.randint(len(windows), (BATCH,))]
        loss = F.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        show_progress(step, STEPS, f"loss {loss.item():.3f}")

    codes = [code_of[character] for character in "A function "]
    with torch.no_grad():
        for _ in range(200):
            scores = model(torch.tensor([codes[-CONTEXT:]]))[0, -1]
            codes.append(int(torch.multinomial((scores / 0.6).softmax(0), 1)))
    print("".join(alphabet[code] for code in codes))


if __name__ == "__main__":
    main()
