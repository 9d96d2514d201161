"""Which file defines which operator. Written by tools/generate_stubs.py."""

FUNCTIONS = {
    "_ops.indexing.gather": """
        gather index_add index_select scatter scatter_add take take_along_dim
    """,
    "_ops.indexing.index_writes": """
        index_copy index_fill put
    """,
    "_ops.indexing.masks": """
        argwhere masked_fill masked_scatter masked_select nonzero nonzero_static
    """,
    "_ops.indexing.scatter_reduce": """
        index_reduce scatter_reduce
    """,
    "_ops.indexing.segments": """
        segment_reduce
    """,
    "_ops.indexing.subscript": """
        index_put index_put_
    """,
    "_ops.layers.convolution": """
        conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d convolution
    """,
    "_ops.layers.ctc": """
        ctc_loss
    """,
    "_ops.layers.dropout": """
        alpha_dropout alpha_dropout_ dropout dropout_ feature_alpha_dropout feature_alpha_dropout_ feature_dropout
        feature_dropout_ native_dropout
    """,
    "_ops.layers.embedding": """
        embedding embedding_renorm_
    """,
    "_ops.layers.grids": """
        affine_grid_generator grid_sampler grid_sampler_2d grid_sampler_3d
    """,
    "_ops.layers.moments": """
        native_batch_norm native_group_norm native_layer_norm
    """,
    "_ops.layers.normalization": """
        batch_norm group_norm instance_norm layer_norm rms_norm
    """,
    "_ops.layers.pooling": """
        adaptive_avg_pool1d adaptive_max_pool1d avg_pool1d max_pool1d max_pool1d_with_indices max_pool2d max_pool3d
    """,
    "_ops.layers.rectifiers": """
        prelu rrelu rrelu_
    """,
    "_ops.layers.softmax": """
        log_softmax logsumexp softmax
    """,
    "_ops.memory.coordinates": """
        cartesian_prod meshgrid unravel_index vander
    """,
    "_ops.memory.copies": """
        clone fill fill_ zero_
    """,
    "_ops.memory.create": """
        empty empty_like empty_permuted empty_strided eye full full_like ones ones_like scalar_tensor zeros zeros_like
    """,
    "_ops.memory.data": """
        as_tensor asarray from_file frombuffer tensor
    """,
    "_ops.memory.history": """
        detach detach_
    """,
    "_ops.memory.queries": """
        get_device is_complex is_floating_point is_inference is_nonzero is_same_size is_signed numel result_type
    """,
    "_ops.memory.ranges": """
        arange linspace logspace range
    """,
    "_ops.memory.resizing": """
        resize_as_
    """,
    "_ops.memory.windows": """
        bartlett_window blackman_window hamming_window hann_window kaiser_window
    """,
    "_ops.numbers.closeness": """
        allclose equal isclose
    """,
    "_ops.numbers.complex_views": """
        complex imag polar real view_as_complex view_as_real
    """,
    "_ops.numbers.conjugates": """
        conj conj_physical conj_physical_ is_conj is_neg resolve_conj resolve_neg
    """,
    "_ops.numbers.floats": """
        frexp nan_to_num nan_to_num_ nextafter
    """,
    "_ops.numbers.gamma": """
        mvlgamma polygamma
    """,
    "_ops.numbers.quantize": """
        fake_quantize_per_channel_affine fake_quantize_per_tensor_affine quantize_per_channel quantize_per_tensor
        quantize_per_tensor_dynamic
    """,
    "_ops.numbers.quantized": """
        dequantize int_repr q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point
    """,
    "_ops.numbers.variants": """
        angle div divide float_power heaviside positive rsub square square_ where
    """,
    "_ops.older_linalg": """
        chain_matmul cholesky cholesky_inverse cholesky_solve cross det geqrf inverse logdet lu lu_solve lu_unpack
        matrix_exp matrix_power orgqr ormqr pinverse qr slogdet svd triangular_solve
    """,
    "_ops.pointwise.activation": """
        celu celu_ hardshrink relu relu_ selu selu_ sigmoid sigmoid_ threshold threshold_
    """,
    "_ops.pointwise.arithmetic": """
        add addcdiv addcdiv_ addcmul addcmul_ lerp lerp_ log log_ mul multiply neg neg_ negative negative_ pow pow_
        reciprocal reciprocal_ rsqrt rsqrt_ sqrt sqrt_ sub subtract true_divide
    """,
    "_ops.pointwise.comparison": """
        clamp clamp_ clamp_max clamp_max_ clamp_min clamp_min_ clip clip_ eq fmax fmin ge greater greater_equal gt
        isfinite isinf isnan isneginf isposinf le less less_equal lt maximum minimum ne not_equal signbit
    """,
    "_ops.pointwise.complex_numbers": """
        abs abs_ absolute absolute_ isreal sgn sgn_ sign sign_
    """,
    "_ops.pointwise.digits": """
        gcd gcd_ lcm lcm_ ldexp ldexp_
    """,
    "_ops.pointwise.elementary": """
        acos acos_ acosh acosh_ arccos arccos_ arccosh arccosh_ arcsin arcsin_ arcsinh arcsinh_ arctan arctan2 arctan_
        arctanh arctanh_ asin asin_ asinh asinh_ atan atan2 atan_ atanh atanh_ cos cos_ cosh cosh_ deg2rad deg2rad_ erf
        erf_ erfc erfc_ exp exp2 exp2_ exp_ expm1 expm1_ hypot log10 log10_ log1p log1p_ log2 log2_ rad2deg rad2deg_ sin
        sin_ sinh sinh_ tan tan_ tanh tanh_
    """,
    "_ops.pointwise.logarithms": """
        logaddexp logaddexp2 logit logit_ xlogy xlogy_
    """,
    "_ops.pointwise.logic": """
        bitwise_and bitwise_left_shift bitwise_not bitwise_not_ bitwise_or bitwise_right_shift bitwise_xor logical_and
        logical_not logical_not_ logical_or logical_xor
    """,
    "_ops.pointwise.rounding": """
        ceil ceil_ copysign fix fix_ floor floor_ floor_divide fmod frac frac_ remainder round round_ trunc trunc_
    """,
    "_ops.pointwise.special": """
        digamma digamma_ erfinv erfinv_ i0 i0_ igamma igammac lgamma lgamma_ sinc sinc_
    """,
    "_ops.products.bilinear": """
        bilinear
    """,
    "_ops.products.contractions": """
        addbmm addmv addmv_ addr inner kron tensordot
    """,
    "_ops.products.einsum": """
        einsum
    """,
    "_ops.products.matrix": """
        addmm baddbmm bmm dot ger matmul mm mv outer vdot
    """,
    "_ops.random.draws": """
        bernoulli multinomial normal rand rand_like randint randint_like randn randn_like randperm
    """,
    "_ops.random.samplers": """
        binomial poisson
    """,
    "_ops.recurrent": """
        gru gru_cell lstm lstm_cell rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell
    """,
    "_ops.reductions.calculus": """
        cumulative_trapezoid diff gradient trapezoid trapz
    """,
    "_ops.reductions.distances": """
        cdist pdist
    """,
    "_ops.reductions.extremes": """
        amax amin aminmax argmax argmin max min
    """,
    "_ops.reductions.histograms": """
        bincount histc histogram histogramdd
    """,
    "_ops.reductions.norms": """
        dist renorm
    """,
    "_ops.reductions.ranks": """
        kthvalue median mode nanmedian nanquantile quantile
    """,
    "_ops.reductions.reduce": """
        all any count_nonzero mean prod sum
    """,
    "_ops.reductions.scans": """
        cummax cummin cumprod cumsum logcumsumexp
    """,
    "_ops.reductions.sets": """
        isin unique unique_consecutive
    """,
    "_ops.reductions.similarity": """
        cosine_similarity pairwise_distance
    """,
    "_ops.reductions.sorting": """
        argsort bucketize msort searchsorted sort topk
    """,
    "_ops.reductions.spread": """
        std std_mean var var_mean
    """,
    "_ops.reductions.statistics": """
        corrcoef cov nanmean nansum
    """,
    "_ops.shape.diagonals": """
        block_diag diag diag_embed diagflat trace
    """,
    "_ops.shape.join": """
        cat concat concatenate stack
    """,
    "_ops.shape.padding": """
        constant_pad_nd
    """,
    "_ops.shape.rearrange": """
        channel_shuffle flip fliplr flipud native_channel_shuffle pixel_shuffle pixel_unshuffle roll rot90
    """,
    "_ops.shape.repeats": """
        combinations repeat_interleave tile
    """,
    "_ops.shape.slices": """
        chunk narrow select split split_with_sizes tensor_split unbind unsafe_chunk unsafe_split unsafe_split_with_sizes
    """,
    "_ops.shape.stacking": """
        atleast_1d atleast_2d atleast_3d column_stack dsplit dstack hsplit hstack row_stack vsplit vstack
    """,
    "_ops.shape.strided": """
        as_strided as_strided_
    """,
    "_ops.shape.triangles": """
        tril tril_indices triu triu_indices
    """,
    "_ops.shape.view_copies": """
        alias_copy as_strided_copy as_strided_scatter detach_copy diagonal_copy diagonal_scatter expand_copy narrow_copy
        permute_copy select_copy select_scatter slice_copy slice_scatter split_copy split_with_sizes_copy squeeze_copy
        t_copy transpose_copy unbind_copy unfold_copy unsqueeze_copy view_as_complex_copy view_as_real_copy view_copy
    """,
    "_ops.shape.views": """
        adjoint broadcast_tensors broadcast_to diagonal flatten moveaxis movedim permute ravel reshape squeeze swapaxes
        swapdims t transpose unflatten unsqueeze
    """,
    "_ops.sparse.accessors": """
        ccol_indices_copy col_indices_copy crow_indices_copy indices_copy resize_as_sparse_ row_indices_copy values_copy
    """,
    "_ops.sparse.constructors": """
        sparse_bsc_tensor sparse_bsr_tensor sparse_compressed_tensor sparse_coo_tensor sparse_csc_tensor
        sparse_csr_tensor
    """,
    "_ops.sparse.products": """
        dsmm hsmm hspmm saddmm smm spmm sspaddmm
    """,
    "_ops.sparse.reductions": """
        native_norm
    """,
    "_top_level.embedding_bag": """
        embedding_bag
    """,
    "_top_level.losses": """
        binary_cross_entropy_with_logits cosine_embedding_loss hinge_embedding_loss kl_div margin_ranking_loss
        poisson_nll_loss triplet_margin_loss
    """,
    "_top_level.low_rank": """
        lobpcg pca_lowrank svd_lowrank
    """,
    "_top_level.norms": """
        frobenius_norm norm norm_except_dim nuclear_norm
    """,
    "_top_level.spectrograms": """
        istft stft
    """,
}
METHODS = {
    "_ops.indexing.gather": """
        gather index_add index_add_ index_select scatter scatter_ scatter_add scatter_add_ take take_along_dim
    """,
    "_ops.indexing.index_writes": """
        index_copy index_copy_ index_fill index_fill_ put put_
    """,
    "_ops.indexing.masks": """
        argwhere masked_fill masked_fill_ masked_scatter masked_scatter_ masked_select nonzero nonzero_static
    """,
    "_ops.indexing.scatter_reduce": """
        index_reduce index_reduce_ scatter_reduce scatter_reduce_
    """,
    "_ops.indexing.subscript": """
        __getitem__ __setitem__ index_put index_put_
    """,
    "_ops.layers.rectifiers": """
        prelu
    """,
    "_ops.layers.softmax": """
        log_softmax logsumexp softmax
    """,
    "_ops.memory.casts": """
        bfloat16 bool byte cdouble cfloat chalf char cpu cuda double float half int long short to type_as
    """,
    "_ops.memory.copies": """
        clone contiguous copy_ fill fill_ is_contiguous zero_
    """,
    "_ops.memory.create": """
        new_empty new_empty_strided new_full new_ones new_zeros
    """,
    "_ops.memory.data": """
        new_tensor
    """,
    "_ops.memory.dim_order": """
        dim_order
    """,
    "_ops.memory.history": """
        detach detach_ requires_grad_
    """,
    "_ops.memory.per_element": """
        apply_ map2_ map_
    """,
    "_ops.memory.queries": """
        dense_dim is_complex is_floating_point is_nonzero is_same_size is_signed sparse_dim
    """,
    "_ops.memory.resizing": """
        resize resize_ resize_as resize_as_ set_
    """,
    "_ops.numbers.closeness": """
        allclose equal isclose
    """,
    "_ops.numbers.conjugates": """
        _conj _neg_view conj conj_physical conj_physical_ is_conj is_neg resolve_conj resolve_neg
    """,
    "_ops.numbers.floats": """
        frexp nan_to_num nan_to_num_ nextafter nextafter_
    """,
    "_ops.numbers.gamma": """
        mvlgamma mvlgamma_ polygamma polygamma_
    """,
    "_ops.numbers.quantized": """
        dequantize int_repr q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point
        qscheme
    """,
    "_ops.numbers.variants": """
        __div__ __idiv__ __invert__ __pos__ __rdiv__ angle div div_ divide divide_ float_power float_power_ heaviside
        heaviside_ positive square square_ where
    """,
    "_ops.older_linalg": """
        cholesky cholesky_inverse cholesky_solve cross det geqrf inverse logdet lu lu_solve matrix_exp matrix_power
        orgqr ormqr pinverse qr slogdet svd triangular_solve
    """,
    "_ops.pointwise.activation": """
        hardshrink relu relu_ sigmoid sigmoid_
    """,
    "_ops.pointwise.arithmetic": """
        __add__ __iadd__ __imul__ __ipow__ __isub__ __itruediv__ __mul__ __neg__ __pow__ __radd__ __rmul__ __rpow__
        __rsub__ __rtruediv__ __sub__ __truediv__ add add_ addcdiv addcdiv_ addcmul addcmul_ lerp lerp_ log log_ mul
        mul_ multiply multiply_ neg neg_ negative negative_ pow pow_ reciprocal reciprocal_ rsqrt rsqrt_ sqrt sqrt_ sub
        sub_ subtract subtract_ true_divide true_divide_
    """,
    "_ops.pointwise.comparison": """
        __eq__ __ge__ __gt__ __le__ __lt__ __ne__ clamp clamp_ clamp_max clamp_max_ clamp_min clamp_min_ clip clip_ eq
        eq_ fmax fmin ge ge_ greater greater_ greater_equal greater_equal_ gt gt_ isfinite isinf isnan isneginf isposinf
        le le_ less less_ less_equal less_equal_ lt lt_ maximum minimum ne ne_ not_equal not_equal_ signbit
    """,
    "_ops.pointwise.complex_numbers": """
        __abs__ abs abs_ absolute absolute_ isreal sgn sgn_ sign sign_
    """,
    "_ops.pointwise.digits": """
        gcd gcd_ lcm lcm_ ldexp ldexp_
    """,
    "_ops.pointwise.elementary": """
        acos acos_ acosh acosh_ arccos arccos_ arccosh arccosh_ arcsin arcsin_ arcsinh arcsinh_ arctan arctan2 arctan2_
        arctan_ arctanh arctanh_ asin asin_ asinh asinh_ atan atan2 atan2_ atan_ atanh atanh_ cos cos_ cosh cosh_
        deg2rad deg2rad_ erf erf_ erfc erfc_ exp exp2 exp2_ exp_ expm1 expm1_ hypot hypot_ log10 log10_ log1p log1p_
        log2 log2_ rad2deg rad2deg_ sin sin_ sinh sinh_ tan tan_ tanh tanh_
    """,
    "_ops.pointwise.logarithms": """
        logaddexp logaddexp2 logit logit_ xlogy xlogy_
    """,
    "_ops.pointwise.logic": """
        __and__ __iand__ __ilshift__ __ior__ __irshift__ __ixor__ __lshift__ __or__ __rand__ __rlshift__ __ror__
        __rrshift__ __rshift__ __rxor__ __xor__ bitwise_and bitwise_and_ bitwise_left_shift bitwise_left_shift_
        bitwise_not bitwise_not_ bitwise_or bitwise_or_ bitwise_right_shift bitwise_right_shift_ bitwise_xor
        bitwise_xor_ logical_and logical_and_ logical_not logical_not_ logical_or logical_or_ logical_xor logical_xor_
    """,
    "_ops.pointwise.rounding": """
        __floordiv__ __ifloordiv__ __imod__ __mod__ __rfloordiv__ __rmod__ ceil ceil_ copysign copysign_ fix fix_ floor
        floor_ floor_divide floor_divide_ fmod fmod_ frac frac_ remainder remainder_ round round_ trunc trunc_
    """,
    "_ops.pointwise.special": """
        digamma digamma_ erfinv erfinv_ i0 i0_ igamma igamma_ igammac igammac_ lgamma lgamma_ sinc sinc_
    """,
    "_ops.products.contractions": """
        addbmm addbmm_ addmv addmv_ addr addr_ inner kron
    """,
    "_ops.products.matrix": """
        __matmul__ __rmatmul__ addmm addmm_ baddbmm baddbmm_ bmm dot ger matmul mm mv outer vdot
    """,
    "_ops.random.draws": """
        bernoulli bernoulli_ exponential_ multinomial normal_ random_ uniform_
    """,
    "_ops.random.samplers": """
        cauchy_ geometric_ log_normal_
    """,
    "_ops.reductions.calculus": """
        diff
    """,
    "_ops.reductions.extremes": """
        amax amin aminmax argmax argmin max min
    """,
    "_ops.reductions.histograms": """
        bincount histc histogram
    """,
    "_ops.reductions.norms": """
        dist renorm renorm_
    """,
    "_ops.reductions.ranks": """
        kthvalue median mode nanmedian nanquantile quantile
    """,
    "_ops.reductions.reduce": """
        all any count_nonzero mean prod sum sum_to_size
    """,
    "_ops.reductions.scans": """
        cummax cummin cumprod cumprod_ cumsum cumsum_ logcumsumexp
    """,
    "_ops.reductions.sets": """
        unique unique_consecutive
    """,
    "_ops.reductions.sorting": """
        argsort msort sort topk
    """,
    "_ops.reductions.spread": """
        std var
    """,
    "_ops.reductions.statistics": """
        corrcoef cov nanmean nansum
    """,
    "_ops.shape.diagonals": """
        diag diag_embed diagflat fill_diagonal_ trace
    """,
    "_ops.shape.rearrange": """
        flip fliplr flipud roll rot90
    """,
    "_ops.shape.repeats": """
        repeat repeat_interleave tile
    """,
    "_ops.shape.slices": """
        chunk narrow select split split_with_sizes tensor_split unbind unsafe_chunk unsafe_split unsafe_split_with_sizes
    """,
    "_ops.shape.stacking": """
        dsplit hsplit vsplit
    """,
    "_ops.shape.strided": """
        as_strided as_strided_
    """,
    "_ops.shape.triangles": """
        tril tril_ triu triu_
    """,
    "_ops.shape.view_copies": """
        as_strided_scatter diagonal_scatter narrow_copy select_scatter slice_scatter
    """,
    "_ops.shape.views": """
        adjoint broadcast_to diagonal expand expand_as flatten moveaxis movedim permute ravel reshape reshape_as squeeze
        squeeze_ swapaxes swapaxes_ swapdims swapdims_ t t_ transpose transpose_ unflatten unfold unsqueeze unsqueeze_
        view view_as
    """,
    "_ops.sparse.accessors": """
        _coalesced_ _dimI _dimV _indices _nnz _values ccol_indices coalesce col_indices crow_indices indices
        is_coalesced resize_as_sparse_ row_indices sparse_resize_ sparse_resize_and_clear_ values
    """,
    "_ops.sparse.conversions": """
        sparse_mask to_dense to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr
    """,
    "_ops.sparse.products": """
        saddmm smm sspaddmm
    """,
    "_top_level.norms": """
        norm
    """,
    "_top_level.spectrograms": """
        istft stft
    """,
}
