"""Pretrained models through transformers, unpatched. It needs the packages of `tests/libraries`."""

import argparse
import os
import subprocess
import sys
import time

from huggingface_hub import snapshot_download

from .__main__ import agree
from .processes import LIBRARIES, Worker

WRITER = "distilbert/distilgpt2"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS, SENTENCES = 32, 64
STARTUP_TARGET, MOST_MEMORY = 2, 0.7

STAND_IN = """
if torch.__name__ == "rushlight":
    from rushlight._names.launcher.finder import stand_in
    stand_in()
"""
WRITE = f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
prompt = AutoTokenizer.from_pretrained(name)("The lighthouse keeper opened the door and", return_tensors="pt")

def run():
    return model.generate(**prompt, min_new_tokens={TOKENS}, max_new_tokens={TOKENS}, do_sample=False, pad_token_id=0)

def check():
    return model(**prompt).logits.float().logsumexp(-1)
"""
EMBED = f"""
import torch
from transformers import AutoModel, AutoTokenizer
tokenizer, model = AutoTokenizer.from_pretrained("{EMBEDDER}"), AutoModel.from_pretrained("{EMBEDDER}")

@torch.no_grad()
def embed(sentences):
    batch = tokenizer(sentences, padding=True, return_tensors="pt")
    mask = batch["attention_mask"].unsqueeze(-1)
    return torch.nn.functional.normalize((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
"""
EMBED_MANY = f"""{EMBED}
words = "a rush that is peeled and dipped in warm fat gives a clear and steady light for about half an hour".split()
sentences = [" ".join(words[at % 5 : 10 + at % 12]) for at in range({SENTENCES})]
run = check = lambda: [embed(sentences[at : at + size]) for at in range(0, len(sentences), size)]
"""
# By title: the setup, how many things one run makes, and the target.
RATES = {
    "tokens/s, distilgpt2": (f"name, dtype = {WRITER!r}, torch.float32\n{WRITE}", TOKENS, 1.4),
    "tokens/s, SmolLM2-135M in bfloat16": (f"name, dtype = {CHAT!r}, torch.bfloat16\n{WRITE}", TOKENS, 1.4),
    "sentences/s, all-MiniLM-L6-v2 in batches of 32": (f"size = 32\n{EMBED_MANY}", SENTENCES, 1.2),
    "sentences/s, all-MiniLM-L6-v2 one at a time": (f"size = 1\n{EMBED_MANY}", SENTENCES, 1.2),
}


def check_rate(title: str, workers: list[Worker], rounds: int) -> bool:
    setup, count, target = RATES[title]
    for worker in workers:
        worker.ask("setup", STAND_IN + setup)
    expected, result = (worker.ask("check", "check()") for worker in workers)
    if not agree(expected, result):
        sys.exit(f"the results for {title} differ:\n{expected}\n{result}")
    times = [[worker.ask("time", "run()") for worker in workers] for _ in range(rounds)]
    theirs, ours = (count / min(each) for each in zip(*times, strict=True))
    print(f"{title}: {theirs:.1f} against {ours:.1f}, {ours / theirs:.2f}x (target {target}x)", flush=True)
    return ours / theirs >= target


def first_embedding(library: str) -> tuple[float, float]:
    """The seconds until a new process prints an embedding, and the most MiB that it holds."""
    launcher = ["-m", "rushlight"] if library == "rushlight" else []
    source = f"{EMBED}print(embed(['A candle lights the room.']).shape, flush=True)"
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *launcher, "-c", source], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout and process.stdout.readline() == "torch.Size([1, 384])\n"
        seconds = time.perf_counter() - start
        return seconds, os.wait4(process.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def check_first_embedding(rounds: int) -> bool:
    runs = [[first_embedding(library) for library in LIBRARIES] for _ in range(rounds)]
    (theirs, their_memory), (ours, our_memory) = map(min, zip(*runs, strict=True))
    share = our_memory / their_memory
    print(f"first embedding: {theirs:.2f} s against {ours:.2f} s, {theirs / ours:.2f}x (target {STARTUP_TARGET}x)")
    print(f"its peak MiB: {their_memory:.0f} against {our_memory:.0f}, {share:.0%} (target {MOST_MEMORY:.0%})")
    return theirs / ours >= STARTUP_TARGET and share <= MOST_MEMORY


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.libraries", description=__doc__)
    parser.add_argument("--only", default="", help="run only the measurements whose title contains this text")
    parser.add_argument("--rounds", type=int, default=3, help="how many turns each library has")
    arguments = parser.parse_args()
    for name in WRITER, CHAT, EMBEDDER:
        snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    # From here on the network must not count.
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_PROGRESS_BARS="1", TRANSFORMERS_VERBOSITY="error")
    verdicts = [check_first_embedding(arguments.rounds)] if arguments.only in "first embedding" else []
    workers = [Worker(library) for library in LIBRARIES]
    verdicts += [check_rate(title, workers, arguments.rounds) for title in RATES if arguments.only in title]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
