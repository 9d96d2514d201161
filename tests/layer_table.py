"""Layers and their inputs, as source text for both libraries. A tuple among the inputs is a random tensor's shape."""

SPACES = {1: (7,), 2: (6, 7), 3: (5, 6, 7)}
LAYERS = []


def add(inputs, *layers):
    LAYERS.extend((layer, inputs) for layer in layers)


add(
    "(2, 4, 6)",
    *(f"{name}()" for name in ["LogSigmoid", "Sigmoid", "Softmax2d", "Softsign", "Tanh", "Tanhshrink"]),
    *(f"{name}()" for name in ["GELU", "GLU", "PReLU", "Flatten", "Identity"]),
    *(f"{name}({flag})" for name in ["ReLU", "ReLU6", "SELU", "SiLU", "Mish", "Hardsigmoid", "Hardswish"]
      for flag in ("", True)),
    *(f"{name}(0.3, {flag})" for name in ["ELU", "CELU", "LeakyReLU"] for flag in (False, True)),
    *(f"{name}(0.3)" for name in ["Hardshrink", "Softshrink"]),
    *(f"{name}(0.3)" for name in ["Dropout", "Dropout1d", "AlphaDropout", "FeatureAlphaDropout"]),
    *(f"{name}(1)" for name in ["Softmax", "Softmin", "LogSoftmax", "GLU"]),
    "RReLU(0.1, 0.4)", "Threshold(0.1, 2)", "Hardtanh(-0.5, 0.7)", "PReLU(4, 0.1)", "GELU('tanh')", "Softplus(2, 1)",
    "Dropout(0.2, True)", "Flatten(0, 1)", "Unflatten(2, (2, -1))", "ChannelShuffle(2)",
    "Linear(6, 3)", "Linear(6, 3, False)", "LazyLinear(3)", "Sequential(Linear(6, 3), Tanh(), LazyLinear(2, False))",
    "LayerNorm(6)", "LayerNorm([4, 6], 0.1, bias=False)", "LayerNorm(6, elementwise_affine=False)",
    "RMSNorm(6)", "RMSNorm((4, 6), 0.1, False)", "GroupNorm(2, 4)", "GroupNorm(4, 4, 0.1, False)",
    "GroupNorm(1, 4, bias=False)", "LocalResponseNorm(2, 0.3, 0.5, 2)", "SyncBatchNorm(4).eval()",
    "BatchNorm1d(4, momentum=None)", "BatchNorm1d(4, 0.1, 0.3, False, False)", "BatchNorm1d(4, bias=False)",
    "InstanceNorm1d(4, 0.1, 0.3, True, True)", "InstanceNorm2d(2, affine=True)", "Conv2d(2, 3, 2)",
    "Upsample(9, mode='linear', align_corners=True)", "Upsample(scale_factor=1.7, recompute_scale_factor=True)",
    "Fold((3, 4), 2)", "DataParallel(Linear(6, 2))",
)  # fmt: skip
add(
    "(2, 4, 6, 6)",
    "PixelShuffle(2)", "PixelUnshuffle(3)", "Unfold(2, 2, 1, 2)", "Dropout2d(0.4)", "Dropout3d(0.4)",
    "UpsamplingNearest2d(scale_factor=(2, 3))", "UpsamplingBilinear2d((7, 9))",
    "Upsample(scale_factor=2, mode='bicubic')",
    "AvgPool2d(3, divisor_override=2)",
)  # fmt: skip
for n, space in SPACES.items():
    add(
        str((2, 4, *space)),
        *(f"{name}{n}d(2)" for name in ["MaxPool", "AvgPool", "AdaptiveMaxPool", "AdaptiveAvgPool"]),
        *(f"{name}Pad{n}d(2)" for name in ["Zero", "Reflection", "Replication", "Circular"]),
        *(f"{name}{n}d(4)" for name in ("BatchNorm", "InstanceNorm")),
        *(f"Lazy{name}{n}d()" for name in ("BatchNorm", "InstanceNorm")),
        *(f"Lazy{name}{n}d(2, 3, groups=2)" for name in ("Conv", "ConvTranspose")),
        f"MaxPool{n}d(2, 3, 1, 2, True, True)", f"AvgPool{n}d(3, 2, 1, True, False)", f"LPPool{n}d(2, 3, 2)",
        f"AdaptiveMaxPool{n}d(3, True)", f"ConstantPad{n}d({(1, 2) * n}, 0.5)",
        f"Conv{n}d(4, 3, 3)", f"Conv{n}d(4, 6, 2, 2, 1, 2, 2, False, 'reflect')",
        f"Conv{n}d(4, 2, 2, padding='same', dilation=3, padding_mode='circular')", f"Conv{n}d(4, 2, 3, padding='same')",
        f"ConvTranspose{n}d(4, 6, 3, 2, 1, 1, 2, False, 2)",
    )  # fmt: skip
    add(f"{(2, 4, *space)}, {[2 * size + 2 for size in space]}", f"ConvTranspose{n}d(4, 2, 3, 2)")
    add(f"*MaxPool{n}d(2, return_indices=True)(x{(2, 4, *space)}), {list(space)}", f"MaxUnpool{n}d(2)")
    if n > 1:
        add(str((2, 4, *space)), f"FractionalMaxPool{n}d(2, 3)", f"FractionalMaxPool{n}d(2, None, 0.5, True)")

add("(5, 3), (5, 3)", "Bilinear(3, 3, 2)", "CosineSimilarity(0, 0.1)", "PairwiseDistance(3, 0.1, True)")
add(
    "tensor([[1, 4, 1], [0, 2, 3]])",
    "Embedding(5, 3)", "Embedding(5, 3, -1, 1.0, 1.0, True)", "Embedding.from_pretrained(randn(5, 3), False, 1)",
    "EmbeddingBag(5, 3)", "EmbeddingBag(5, 3, 1.0, mode='max', padding_idx=1)",
    "EmbeddingBag.from_pretrained(randn(5, 3), False, mode='sum')",
)  # fmt: skip
add("tensor([1, 4, 1, 0]), tensor([0, 1, 4]), (4,)", "EmbeddingBag(5, 3, mode='sum', include_last_offset=True)")

PACKED = "utils.rnn.pack_padded_sequence(x(5, 3, 4), [2, 5, 3], enforce_sorted=False)"
for kind in "RNN", "GRU", "LSTM":
    state = "[x({0}), x({0})]" if kind == "LSTM" else "x({0})"
    add("(5, 3, 4)", f"{kind}(4, 6)", f"{kind}(4, 6, 3, bias=False, batch_first=True, dropout=0.3, bidirectional=True)")
    add(f"(5, 4), {state.format('2, 6')}", f"{kind}(4, 6, 2)")
    add(f"{PACKED}, {state.format('4, 3, 6')}", f"{kind}(4, 6, 2, dropout=0.2, bidirectional=True)")
    add("(3, 4)", f"{kind}Cell(4, 6, False)")
    add(f"(3, 4), {state.format('3, 6')}", f"{kind}Cell(4, 6)")
    add(f"(4,), {state.format('6')}", f"{kind}Cell(4, 6)")
add("(5, 3, 4)", "RNN(4, 6, 2, 'relu')", "LSTM(4, 6, 2, proj_size=2)")
add(PACKED, "LSTM(4, 6, bidirectional=True, proj_size=3)")
add("(3, 4)", "RNNCell(4, 6, nonlinearity='relu')")

PADDING = "tensor([[False, False, True], [False, False, False]])"
CAUSAL = "Transformer.generate_square_subsequent_mask(3)"
add("*[x(3, 2, 4)] * 3", "MultiheadAttention(4, 2)", "MultiheadAttention(4, 2, 0.3, False, True, True)")
add(f"(2, 5, 4), (2, 3, 6), (2, 3, 2), {PADDING}", "MultiheadAttention(4, 2, kdim=6, vdim=2, batch_first=True)")
add("(5, 4), (3, 4), (3, 4), None, True, (5, 3), False", "MultiheadAttention(4, 2, batch_first=True)")
add("(3, 2, 4)", "TransformerEncoderLayer(4, 2, 6)", "TransformerEncoderLayer(4, 2, 6, 0.0, GELU(), bias=False)")
add(f"(2, 3, 4), None, {PADDING}", "TransformerEncoderLayer(4, 2, 6, 0.2, 'gelu', 0.1, True, True)")
add(f"(3, 2, 4), {CAUSAL}", "TransformerEncoder(TransformerEncoderLayer(4, 2, 6), 2, LayerNorm(4))")
add(
    f"(3, 2, 4), (5, 2, 4), {CAUSAL}",
    "TransformerDecoderLayer(4, 2, 6, norm_first=True)",
    "TransformerDecoder(TransformerDecoderLayer(4, 2, 6), 2)",
)
add(f"(2, 5, 4), (2, 3, 4), None, {CAUSAL}", "Transformer(4, 2, 2, 1, 6, batch_first=True)")

add(
    "(4, 3), rand(4, 3)",
    "L1Loss()", "MSELoss(reduction='none')", "MSELoss(False)", "SmoothL1Loss(beta=0.4)", "HuberLoss('sum', 0.4)",
    "BCEWithLogitsLoss(rand(3), pos_weight=rand(3))", "KLDivLoss(reduction='batchmean')",
    "KLDivLoss(reduction='sum', log_target=True)", "PoissonNLLLoss(full=True)", "SoftMarginLoss()",
    "MultiLabelSoftMarginLoss(rand(3))", "CrossEntropyLoss()",
)  # fmt: skip
add("x(4, 3).sigmoid(), rand(4, 3)", "BCELoss(rand(3), reduction='sum')")
add(
    "(4, 3), tensor([0, 2, 1, 2])",
    "NLLLoss(rand(3), ignore_index=1)", "NLLLoss2d()", "CrossEntropyLoss(rand(3), ignore_index=0, label_smoothing=0.1)",
    "MultiMarginLoss(2, 0.5, rand(3))", "LinearCrossEntropyLoss(3, 5, bias=True, label_smoothing=0.1)",
)  # fmt: skip
add("(2, 3), tensor([[0, 2], [1, 3]])", "LinearCrossEntropyLoss(3, 5, out_features=(2,), weight=rand(5))")
add("(4, 8), tensor([0, 9, 3, 7])", "AdaptiveLogSoftmaxWithLoss(8, 10, [2, 5], 2.0, True)")
add("(2, 3), tensor([[2, 0, -1], [1, -1, 0]])", "MultiLabelMarginLoss()")
add("(3,), tensor([1, -1, -1])", "HingeEmbeddingLoss(0.7)")
add("(3,), (3,), tensor([1, -1, -1])", "MarginRankingLoss(0.7)")
add("(3, 4), (3, 4), tensor([1, -1, -1])", "CosineEmbeddingLoss(-0.3)")
add("(3, 4), (3, 4), x(3, 4).exp()", "GaussianNLLLoss(full=True, eps=0.5)")
add("(3, 4), (3, 4), (3, 4)", "TripletMarginLoss(0.7, 3, swap=True)", "TripletMarginWithDistanceLoss(margin=2.0)")
add("x(6, 2, 4).log_softmax(2), tensor([[0, 2], [3, 3]]), [6, 5], [2, 2]", "CTCLoss(1, 'sum')")

for wrap in "weight_norm", "spectral_norm":
    for place in "utils", "utils.parametrizations":
        add("(2, 4, 5)", f"{place}.{wrap}(Linear(5, 3))", f"{place}.{wrap}(ConvTranspose1d(4, 3, 2), dim=None)")
add("(5, 3, 4)", "utils.parametrizations.weight_norm(GRU(4, 3), 'weight_hh_l0', 1)")
add(
    "(2, 4)",
    *(f"utils.parametrizations.orthogonal(Linear(4, {outputs}))" for outputs in (2, 4, 6)),
    "utils.parametrizations.orthogonal(Linear(4, 3), orthogonal_map='cayley')",
    "utils.parametrizations.orthogonal(Linear(4, 6), use_trivialization=False)",
    "utils.parametrizations.orthogonal(Linear(4, 4), use_trivialization=False)",
)
