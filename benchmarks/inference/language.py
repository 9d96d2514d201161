"""A language model in bfloat16, under llama.cpp and under transformers."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .engines import THREADS
from .process import import_as_torch

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT, PROMPT_TOKENS, NEW_TOKENS = 512, 128, 64
END_OF_TEXT = 2  # `generate` is kept from choosing it.
TEXT = "A rush that is peeled and dipped in warm fat gives a clear and steady light for about half an hour. "


def download() -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(CHAT, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


def write_files(folder: Path) -> None:
    """The model as GGUF, with its norms in float32 as llama.cpp needs them, and the tokens of a text."""
    import gguf
    import torch
    from safetensors.torch import load_file
    from tokenizers import Tokenizer

    source = download()
    config, tokenizer = (json.loads((source / name).read_text()) for name in ("config.json", "tokenizer.json"))
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(source / "model.safetensors").items():
        own_name = names.get_name(name, try_suffixes=(".weight",))
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring features, and transformers the two halves of a head.
            weight = weight.unflatten(0, (count, 2, -1)).transpose(1, 2).reshape(weight.shape)
        if weight.ndim == 1:
            writer.add_tensor(own_name, weight.float().numpy())
        else:
            writer.add_tensor(own_name, weight.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    np.save(folder / "tokens.npy", Tokenizer.from_file(str(source / "tokenizer.json")).encode(TEXT * 8).ids)


def _tokens(folder: Path, count: int) -> list[int]:
    return np.load(folder / "tokens.npy")[:count].tolist()


def llama_cpp(folder: Path, is_prompt: bool, has_flash_attention: bool) -> Callable[[], Any]:
    """It reads the prompt at once, or decodes a known text token by token, with no sampling."""
    from llama_cpp import Llama, llama_get_logits_ith

    options = {"n_threads": THREADS, "n_threads_batch": THREADS, "flash_attn": has_flash_attention}
    model = Llama(str(folder / "model.gguf"), n_ctx=CONTEXT, verbose=False, **options)
    batches = [_tokens(folder, PROMPT_TOKENS)] if is_prompt else [[each] for each in _tokens(folder, NEW_TOKENS)]

    def work() -> Any:
        model.reset()
        for batch in batches:
            model.eval(batch)
        return np.ctypeslib.as_array(llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),))

    return work


@functools.cache
def _libraries() -> tuple[Any, Any]:
    import_as_torch("rushlight")
    import torch
    import transformers

    torch.set_grad_enabled(False)
    return torch, transformers


def _model(is_compiled: bool) -> Any:
    torch, transformers = _libraries()
    model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.bfloat16, local_files_only=True)
    if is_compiled:
        model.forward = torch.compile(model.forward)
    return model


def prompt(folder: Path) -> Callable[[], Any]:
    model, tokens = _model(True), _libraries()[0].tensor([_tokens(folder, PROMPT_TOKENS)])
    return lambda: model(tokens, logits_to_keep=1).logits[0, -1].float().numpy()


def exported_step(folder: Path) -> Callable[[], Any]:
    torch, transformers = _libraries()
    from transformers.integrations.executorch import convert_and_export_with_cache

    model, cache = _model(False), {"batch_size": 1, "max_cache_len": CONTEXT}
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", max_length=CONTEXT, cache_config=cache
    )
    step, tokens = torch.compile(convert_and_export_with_cache(model).module()), _tokens(folder, NEW_TOKENS)

    def work() -> Any:
        for at, token in enumerate(tokens):
            logits = step(input_ids=torch.tensor([[token]]), cache_position=torch.tensor([at]))
        return logits[0, -1].float().numpy()

    return work


def generate(folder: Path) -> Callable[[], Any]:
    """It answers with the tokens that it chose."""
    model, first = _model(True), _libraries()[0].tensor([_tokens(folder, 1)])
    options = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS, "do_sample": False}
    return lambda: model.generate(first, **options)[0].numpy()


def logits_along(folder: Path, tokens: list[int]) -> Any:
    """llama.cpp's, after each of the tokens."""
    from llama_cpp import Llama

    model = Llama(str(folder / "model.gguf"), n_ctx=CONTEXT, n_threads_batch=THREADS, logits_all=True, verbose=False)
    model.eval(tokens)
    return model.scores[: len(tokens)]
