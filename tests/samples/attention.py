"""Attention."""

import math

from tests.table import FLOATS, Bad, Case, T, mask, row, values


def small(*shape, **options):
    return T(*shape, low=-1, high=1, **options)


HEADS = small(2, 4, 3, 8), small(2, 4, 5, 8), small(2, 4, 5, 8)
LONG = small(1, 101, 5), small(1, 270, 5), small(1, 270, 3)
row(
    "nn.functional.scaled_dot_product_attention",
    Case(*HEADS),
    Case(*HEADS, is_causal=True, scale=0.7),
    Case(*HEADS, mask(2, 1, 3, 5)),
    Case(*HEADS, small(3, 5, grad=False)),
    *(Case(*HEADS, small(*shape)) for shape in ((3, 5), (2, 4, 3, 5), (2, 1, 1, 5), (3, 1))),
    Case(*HEADS, values([[-math.inf] * 5, [0, -math.inf, 1, 2, 3], [0] * 5], grad=False)),
    Case(*HEADS, values([[False] * 5, [True] * 5, [False, True] * 2 + [False]], "bool")),
    Case(*HEADS, dropout_p=0.3),
    Case(*HEADS, dropout_p=1.0),
    Case(small(3, 8), small(5, 8), small(5, 2)),
    Case(HEADS[0], small(1, 1, 5, 8), small(5, 3)),
    Case(HEADS[0], small(2, 2, 5, 8), small(2, 2, 5, 8), is_causal=True, enable_gqa=True),
    Case(HEADS[0], small(2, 2, 5, 8), small(2, 1, 5, 8), enable_gqa=True),
    Case(small(2, 4, 1, 8), small(2, 2, 5, 8), small(2, 2, 5, 8), mask(2, 1, 1, 5), enable_gqa=True),
    Case(small(2, 4, 1, 8), small(2, 1, 5, 8), small(2, 1, 5, 8), small(5), 0.2),
    Case(*LONG, small(101, 270)),
    Case(*LONG, dropout_p=0.2, is_causal=True),
    Case(small(1, 300, 4), small(1, 270, 4), small(1, 270, 4), is_causal=True),
    Case(small(2, 3, 0), small(2, 5, 0), small(2, 5, 2)),
    Bad(small(8), small(5, 8), small(5, 8)),
    Bad(small(3, 8), small(5, 7), small(5, 8)),
    Bad(small(3, 8), small(5, 8), small(4, 8)),
    Bad(HEADS[0], small(2, 2, 5, 8), small(2, 2, 5, 8)),
    Bad(HEADS[0], small(2, 3, 5, 8), small(2, 3, 5, 8), enable_gqa=True),
    Bad(*HEADS, mask(3, 4)),
    Bad(*HEADS, T(3, 5, dtype="int64")),
    Bad(*HEADS, dropout_p=1.5),
    Bad(*HEADS[:2], T(2, 4, 5, 8, dtype="float64")),
    dtypes=FLOATS,
)


SEQUENCES = small(3, 2, 6), small(4, 2, 6), small(4, 2, 6)


def heads(inputs=SEQUENCES, kind=Case, **changes):
    return kind(
        *inputs,
        **{
            "embed_dim_to_check": 6,
            "num_heads": 2,
            "in_proj_weight": small(18, 6),
            "in_proj_bias": small(18),
            "bias_k": None,
            "bias_v": None,
            "add_zero_attn": False,
            "dropout_p": 0.0,
            "out_proj_weight": small(6, 6),
            "out_proj_bias": small(6),
        }
        | changes,
    )


PADDING = values([[False, False, True, True], [False, True, False, False]], "bool")
CAUSAL = values([[column > row for column in range(4)] for row in range(3)], "bool")
SEPARATE = {"q_proj_weight": small(6, 6), "k_proj_weight": small(6, 5), "v_proj_weight": small(6, 3)}
VARIANTS = [
    {},
    {"key_padding_mask": PADDING, "attn_mask": small(4, 3, 4), "average_attn_weights": False},
    {"attn_mask": CAUSAL, "is_causal": True, "in_proj_bias": None},
    {"bias_k": small(1, 1, 6), "bias_v": small(1, 1, 6), "add_zero_attn": True, "key_padding_mask": PADDING},
    {"static_k": small(4, 7, 3), "static_v": small(4, 7, 3), "dropout_p": 0.4},
    {"inputs": (small(3, 6), small(4, 6), small(4, 6)), "key_padding_mask": small(4), "attn_mask": small(2, 3, 4)},
    {"inputs": (small(3, 2, 6), small(4, 2, 5), small(4, 2, 3)), "use_separate_proj_weight": True, **SEPARATE},
]
row(
    "nn.functional.multi_head_attention_forward",
    *(heads(need_weights=need_weights, **each) for each in VARIANTS for need_weights in (False, True)),
    heads(kind=Bad, is_causal=True),
    heads(kind=Bad, attn_mask=small(3, 5)),
    dtypes=("float32", "float64", "bfloat16"),
    slack=3,
)
