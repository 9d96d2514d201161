"""accelerate, peft and sentence-transformers, on small random models."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from .calls import calls

WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] the a cat dog sat ran on mat park in sun"
SENTENCES = ["the cat sat on the mat", "a dog ran in the park", "the sun", "a cat ran", "the dog sat in the sun"]


def network():
    return nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.ReLU(), nn.Dropout(0.1), nn.Linear(8, 3))


def accelerated_training(**options):
    from accelerate import Accelerator
    from accelerate.state import AcceleratorState
    from accelerate.utils import set_seed

    AcceleratorState._reset_state(True)
    set_seed(1)
    accelerator, model = Accelerator(**options), network()
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    loader = DataLoader(TensorDataset(torch.randn(22, 6), torch.randint(3, (22,))), 4, shuffle=True)
    parts = accelerator.prepare(model, optimizer, loader, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, 30))
    model, optimizer, loader, scheduler = parts

    def epoch(batches):
        losses = []
        for inputs, labels in batches:
            with accelerator.accumulate(model):
                accelerator.backward(loss := nn.functional.cross_entropy(model(inputs), labels))
                if accelerator.sync_gradients:
                    accelerator.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
            losses.append(accelerator.gather_for_metrics(loss.detach()[None]))
        return torch.cat(losses)

    with tempfile.TemporaryDirectory() as folder:
        first = epoch(loader)
        accelerator.save_state(folder)
        second = epoch(loader)
        accelerator.load_state(folder)
        resumed = epoch(accelerator.skip_first_batches(loader, 2))
        accelerator.save_model(model, folder, max_shard_size=200)
    losses = torch.cat((first, second, resumed))
    return losses.bfloat16() if "mixed_precision" in options else losses


def big_model():
    import accelerate

    model, inputs = network().eval(), torch.randn(2, 6)
    with accelerate.init_empty_weights():
        empty = network().eval()
    plan = accelerate.infer_auto_device_map(empty, {"cpu": 400}, offload_buffers=True)
    with tempfile.TemporaryDirectory() as folder:
        torch.save(model.state_dict(), path := str(Path(folder, "weights.bin")))
        loaded = accelerate.load_checkpoint_and_dispatch(empty, path, plan, offload_folder=folder)
        outputs = [model(inputs), loaded(inputs)]
        outputs.append(accelerate.disk_offload(model, folder, torch.device("cpu"))(inputs))
    return dict(plan), outputs, accelerate.utils.compute_module_sizes(empty)[""]


def language_model():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    return LlamaForCausalLM(LlamaConfig(vocab_size=40, initializer_range=0.2, **sizes))


ADAPTERS = """
    LoraConfig(**Q, r=2, lora_dropout=0.1); LoraConfig(**Q, use_dora=True)
    LoraConfig(**Q, init_lora_weights='gaussian')
    LoraConfig(**T, target_modules=['embed_tokens'], modules_to_save=['norm']); IA3Config(**T); LoHaConfig(**Q)
    LoKrConfig(**Q); LoraConfig(**T, target_modules='all-linear', use_rslora=True, trainable_token_indices=[1, 2])
    VeraConfig(**Q, r=4); AdaLoraConfig(**Q, total_step=9); OFTConfig(**Q, oft_block_size=4)
    FourierFTConfig(**Q, n_frequency=9); LNTuningConfig(**T); HRAConfig(**Q, r=2); PromptTuningConfig(**V)
    PrefixTuningConfig(**V); PromptEncoderConfig(**V, encoder_hidden_size=8); ShiraConfig(**Q, r=2, random_seed=1)
"""


def adapter(call):
    import peft

    task = {"task_type": "CAUSAL_LM"}
    shared = {"T": task, "Q": task | {"target_modules": ["q_proj", "v_proj"]}, "V": task | {"num_virtual_tokens": 3}}
    model = peft.get_peft_model(language_model(), eval(call, vars(peft) | shared)).train()
    optimizer, tokens = torch.optim.SGD(model.parameters(), 0.05), torch.randint(3, 40, (2, 6))
    for _ in range(2):
        optimizer.zero_grad()
        (loss := model(input_ids=tokens, labels=tokens).loss).backward()
        optimizer.step()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder, save_embedding_layers=False)
        model = peft.PeftModel.from_pretrained(language_model(), folder)
    results = [loss, model.get_nb_trainable_parameters(), model(input_ids=tokens).logits]
    results.append(model.generate(input_ids=tokens, attention_mask=tokens > 0, max_new_tokens=3))
    if "**V" not in call:
        results.append(model.merge_and_unload()(tokens).logits)
    return results


def several_adapters():
    import peft

    def config(rank):
        return peft.LoraConfig(r=rank, target_modules=["0", "3"], init_lora_weights=False)

    base = nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.Flatten(), nn.Linear(12, 4))
    model, images = peft.get_peft_model(base, config(2), "one").eval(), torch.randn(2, 2, 4, 4)
    model.add_adapter("two", config(2))
    outputs = [model(images, adapter_names=["one", "two"])]
    for how in "linear", "cat", "svd", "ties", "dare_linear":
        model.add_weighted_adapter(["one", "two"], [0.7, 0.3], how, how, density=0.5)
        model.set_adapter(how)
        outputs.append(model(images))
    with model.disable_adapter():
        return outputs, model(images)


def encoder(folder, head="BertModel"):
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=16, num_labels=1, initializer_range=0.3, **sizes)
    getattr(transformers, head)(config).save_pretrained(folder)
    transformers.BertTokenizer({word: at for at, word in enumerate(WORDS.split())}).save_pretrained(folder)
    return folder


def sentence_embeddings():
    from sentence_transformers import CrossEncoder, SentenceTransformer, util
    from sentence_transformers.sentence_transformer import modules

    with tempfile.TemporaryDirectory() as folder:
        pooling = modules.Pooling(16, ("mean", "max", "cls", "weightedmean", "lasttoken"))
        layers = [modules.Transformer(encoder(folder)), pooling, modules.Dense(80, 8), modules.Normalize()]
        SentenceTransformer(modules=layers).save(folder)
        model = SentenceTransformer(folder)
    with tempfile.TemporaryDirectory() as folder:
        ranks = CrossEncoder(encoder(folder, "BertForSequenceClassification")).rank("a cat", SENTENCES)
    vectors = model.encode(SENTENCES, convert_to_tensor=True, batch_size=2)
    return (
        [model.encode(SENTENCES, precision=kind) for kind in ("float32", "ubinary")],
        [score(vectors, vectors + 1) for score in (model.similarity, util.euclidean_sim, util.manhattan_sim)],
        util.semantic_search(vectors[:2], vectors, top_k=3),
        util.paraphrase_mining(model, SENTENCES),
        util.community_detection(vectors, 0.8, 1),
        ranks,
    )


def sparse_embeddings():
    from sentence_transformers import SparseEncoder, util

    with tempfile.TemporaryDirectory() as folder:
        model = SparseEncoder(encoder(folder, "BertForMaskedLM"))
    vectors = model.encode(SENTENCES, batch_size=2, max_active_dims=6)
    scores = model.similarity, util.cos_sim, util.euclidean_sim, util.manhattan_sim, util.pairwise_cos_sim
    return (
        [str(vectors.layout), vectors.to_dense(), model.intersection(vectors[0], vectors[1]).to_dense()],
        [score(vectors, vectors * 2) for score in scores],
        model.decode(vectors, top_k=2),
    )


def sentence_training(loss):
    from datasets import Dataset
    from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer
    from sentence_transformers import SentenceTransformerTrainingArguments as Arguments
    from sentence_transformers.sentence_transformer import evaluation, losses

    pairs = {"anchor": SENTENCES, "positive": SENTENCES[1:] + SENTENCES[:1]}
    scores = np.linspace(0, 1, 5).tolist()
    with tempfile.TemporaryDirectory() as folder:
        model = SentenceTransformer(encoder(folder))
        options = {"per_device_train_batch_size": 3, "learning_rate": 0.05, "optim": "sgd", "disable_tqdm": True}
        data = Dataset.from_dict(pairs if "Negatives" in loss else pairs | {"score": scores})
        arguments = Arguments(folder, num_train_epochs=1, report_to="none", **options)
        result = SentenceTransformerTrainer(model, arguments, data, loss=getattr(losses, loss)(model)).train()
    similarity = evaluation.EmbeddingSimilarityEvaluator(*pairs.values(), scores)(model)
    return result.training_loss, model.encode(SENTENCES), similarity


LOSSES = "MultipleNegativesRankingLoss CachedMultipleNegativesRankingLoss CoSENTLoss CosineSimilarityLoss"
SCENARIOS = {
    "accelerate": accelerated_training,
    "accumulation": partial(accelerated_training, gradient_accumulation_steps=2),
    "mixed precision": partial(accelerated_training, mixed_precision="bf16"),
    **{each.__name__: each for each in (big_model, several_adapters, sentence_embeddings, sparse_embeddings)},
    **{call: partial(adapter, call) for call in calls(ADAPTERS)},
    **{loss: partial(sentence_training, loss) for loss in LOSSES.split()},
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_results_agree(name, agree):
    agree(name)
