// GEMM on weight panels, with a fused epilogue. A few panels stay in the second-level cache while strips of A pass
// over them and fetch the next ones. A weight that is not packed is packed on the way, those few panels at a time.
#include "cpu/vector/matmul_fused.h"

#include "cpu/vector/matmul_formats.h"

namespace rushlight::cpu::ISA {
namespace {

using namespace methods;

constexpr Index kPackedHeight = 192, kUnpackedHeight = 768;
constexpr Index kMostColumns = 1024, kMostTileArea = 32 * 32;

struct Block {
  Index row, rows, column, columns;
};

Factor floats(const float* data, Index pitch) { return {MatrixView::of(data, pitch), DType::Float32}; }

void copy(const Factor& to, const Factor& from, Index rows, Index columns) {
  transfer(to.block, to.dtype, from.block, from.dtype, rows, columns);
}

// Applies it in place, to rows of float32.
void run_program(const Program& program, MatrixView sums, Index rows, Index columns, char* scratch) {
  if (sums.row_step == columns * Index{sizeof(float)}) columns *= std::exchange(rows, 1);
  for (Index row = 0; row < rows; ++row) {
    char* operands[] = {sums.from(row, 0).data, sums.from(row, 0).data};
    program.run(operands, 0, columns, scratch);
  }
}

// The end of the epilogue. The sums may have gaps between their rows, but only of a few elements.
void store_sums(Factor out, Rows<float> sums, Index rows, Index columns, const Program* program, char* scratch) {
  Factor finished = floats(sums.data, sums.pitch);
  Index count = (rows - 1) * sums.pitch + columns;
  if (program) run_program(*program, finished.block, 1, count, scratch);
  alignas(64) uint16_t narrow[kMostTileArea];
  if (out.dtype != DType::Float32 && rows > 1 && count <= kMostTileArea) {
    // One cast and one move cost less than a cast for each short row.
    cast_loop(out.dtype, DType::Float32)(narrow, sums.data, count);
    finished = {MatrixView::of(narrow, sums.pitch), out.dtype};
  }
  copy(out, finished, rows, columns);
}

Index scratch_bytes(const FusedProduct& product) { return product.program ? product.program->scratch_bytes() : 0; }

// The bias as float32, with zeros after it up to `padded`.
void read_bias(const FusedProduct& product, Index first, Index columns, Index padded, float* bias) {
  Index given = product.bias.block.data ? columns : 0;
  if (given) copy(floats(bias, 0), product.bias.from(0, first), 1, given);
  std::fill(bias + given, bias + padded, 0.f);
}

// The epilogue of a block that the general product has summed, with the residual in it.
void finish_block(const FusedProduct& product, const Block& block, float* sums) {
  constexpr Index kPiece = 2048;
  Index breadth = std::min(block.columns, kPiece), height = kPiece / breadth, across = ceil_div(block.columns, breadth);
  Index work_each = kPiece / 2 * (product.program ? product.program->work_each + 1 : 1);
  parallel_for(ceil_div(block.rows, height) * across, work_each, [&](Index begin, Index end) {
    Scratch scratch(scratch_bytes(product));
    alignas(64) float bias[kPiece];
    for (Index piece = begin; piece < end; ++piece) {
      Index row = piece / across * height, column = piece % across * breadth;
      Index rows = std::min(height, block.rows - row), columns = std::min(breadth, block.columns - column);
      float *first = sums + row * block.columns + column, low = product.low, high = product.high;
      if (product.bias.block.data || low != -INFINITY || high != INFINITY) {
        read_bias(product, block.column + column, columns, columns, bias);
        for (float* line = first; line < first + rows * block.columns; line += block.columns)
          for (Index at = 0; at < columns; ++at) line[at] = std::min(std::max(line[at] + bias[at], low), high);
      }
      store_sums(product.out.from(block.row + row, block.column + column), {first, block.columns}, rows, columns,
                 product.program, scratch.as());
    }
  });
}

// For what does not suit panels, the general product sums a block at a time.
void multiply_in_blocks(const FusedProduct& product) {
  constexpr Index kMostSums = 512 * 1024;
  Index height = std::min(product.rows, std::max<Index>(1024, kMostSums / product.columns)),
        breadth = std::min(product.columns, kMostSums / height);
  Scratch sums(height * breadth * sizeof(float));
  bool has_residual = product.residual.block.data;
  for (Index row = 0; row < product.rows; row += height) {
    for (Index column = 0; column < product.columns; column += breadth) {
      Index rows = std::min(height, product.rows - row), columns = std::min(breadth, product.columns - column);
      if (has_residual) pack(product.residual.from(row, column), rows, columns, sums.as<float>(), columns);
      multiply<float>({sums.as<float>(), columns, product.a.from(row, 0), product.b.from(0, column), rows, columns,
                       product.depth, product.alpha, has_residual});
      finish_block(product, {row, rows, column, columns}, sums.as<float>());
    }
  }
}

bool multiplies_bfloat16(const FusedProduct& product) {
  return product.a.dtype == DType::BFloat16 && product.b.dtype == DType::BFloat16 &&
         format_for(DType::BFloat16).activations == DType::BFloat16;
}

// Of all the cuts, only that of the depth bears on the result, and it does not depend on the threads.
class PanelProduct {
 public:
  explicit PanelProduct(const FusedProduct& product)
      : product_(product),
        stored_(product.is_packed ? &format_for(product.b.dtype) : nullptr),
        format_(choose_format()) {
    depth_ = round_up(ceil_div(product.depth, ceil_div(product.depth, format_.most_depth)), format_.depth_unit);
    block_panels_ = std::clamp<Index>(format_.block_bytes / format_.panel_bytes(depth_), 1, kMostPanels);
    packs_ = stored_ != &format_;
    copies_a_ = product.a.dtype != format_.activations || product.a.block.column_step != itemsize(product.a.dtype) ||
                product.depth % format_.depth_unit || format_.switch_unit;
  }

  // A task is a block of the result. Its columns share a copy of A, and its rows share the packing of B.
  void run() const {
    Index rows = product_.rows, columns = product_.columns, threads = is_in_parallel_loop() ? 1 : thread_count();
    Index breadth = format_.width;
    if (Index most = std::max<Index>(block_panels_, 4) * breadth; copies_a_)
      breadth = round_up(ceil_div(columns, round_up(ceil_div(columns, most), threads)), breadth);
    Index across = ceil_div(columns, breadth), down = ceil_div(rows, packs_ ? kUnpackedHeight : kPackedHeight);
    Index least_height = packs_ ? 48 : 2 * format_.height;
    while (down * across % threads && down * across < 8 * threads && rows >= (down + 1) * least_height) ++down;
    // Blocks are cut between strips of even height, so no row is alone in its strip: a lone one sums in another order.
    Index strips = ceil_div(rows, format_.height), height = ceil_div(rows, down);
    auto first_row = [&](Index block) {
      Index strip = block * (strips / down) + std::min(block, strips % down);
      return strip * (rows / strips) + std::min(strip, rows % strips);
    };
    double work = (height + 12) * std::min(breadth, columns) * (product_.depth + 16.0) / (1.5 * kLanes<float>);
    Index work_each = static_cast<Index>(std::min(work, 1e15));
    parallel_for(down * across, work_each, [&](Index begin, Index end) {
      for (Index task = begin, count; task < end; task += count) {
        Index row = first_row(task / across), column = task % across * breadth;
        count = std::min({end - task, across - task % across, kMostColumns / breadth});
        multiply_block({row, first_row(task / across + 1) - row, column, std::min(count * breadth, columns - column)});
      }
    });
  }

 private:
  static constexpr Index kMostPanels = 16;
  // A panel that is ready, and the first strip's share of what to fetch meanwhile.
  struct Panel {
    const char* data;
    Prefetch next;
  };

  // Short floats that would be widened for strip after strip are widened once instead.
  const Format& choose_format() const {
    if (stored_ && (stored_->activations != DType::Float32 || product_.rows <= 4 * kMicroRows)) return *stored_;
    return format_for(multiplies_bfloat16(product_) ? DType::BFloat16 : DType::Float32);
  }

  // The weight from that place on, to the end of its panel.
  Factor weight_from(Index done, Index column) const {
    if (!stored_) return product_.b.from(done, column);
    Index size = itemsize(stored_->dtype);
    char* panel = product_.b.block.data + column / stored_->width * stored_->panel_bytes(product_.depth);
    return {{panel + done * stored_->width * size, stored_->width * size, size}, stored_->dtype};
  }

  // It is empty for a lone strip, and for a weight that is packed by its rows: the processor foresees those reads.
  Prefetch share_of(Index done, Index column, Index strips) const {
    if (column >= product_.columns || strips == 1) return {product_.b.block.data};
    auto [weight, dtype] = weight_from(done, column);
    Index bytes = std::min(depth_, product_.depth - done) * itemsize(dtype);
    if (!stored_ && weight.row_step != itemsize(dtype)) return {weight.data};
    if (!stored_ && weight.column_step != bytes)
      return {weight.data, ceil_div(format_.width, strips), bytes, weight.column_step};
    Index share = bytes * format_.width / strips;
    return {weight.data, 1, share, share};
  }

  Factor read_activations(const Block& block, Index done, Index depth, char* buffer) const {
    Factor given = product_.a.from(block.row, done);
    if (!copies_a_) return given;
    Index size = itemsize(format_.activations), padded = round_up(depth, format_.depth_unit);
    Factor copied{{buffer, staggered(padded, size) * size, size}, format_.activations};
    copy(copied, given, block.rows, depth);
    for (Index row = 0; row < block.rows && depth < padded; ++row)
      std::memset(copied.block.from(row, depth).data, 0, (padded - depth) * size);
    return copied;
  }

  // What a thread has in hand for one block and one stretch of the depth.
  struct Pass {
    Block block;
    Index done, depth;
    Factor a;
    const float* bias;
    float* partial;  // Where the sums wait from one stretch to the next.
    char* scratch;
  };

  // The sums pass through a buffer unless the micro-kernel can write the result itself.
  RUSHLIGHT_INLINE void multiply_tile(RegisterTile& tile, const Pass& pass, Index row, Index column,
                                      const Program* program) const {
    alignas(64) float buffer[kMostTileArea];
    float* partial = pass.partial + column * pass.block.rows + row * format_.width;
    tile.bias = pass.bias + column;
    tile.columns = std::min(format_.width, pass.block.columns - column);
    Index pitch = (tile.columns + format_.column_unit - 1) & -format_.column_unit;
    bool is_whole = pitch == tile.columns;
    row += pass.block.row, column += pass.block.column;
    if (pass.done) {
      tile.addend = {partial, format_.width};
    } else if (product_.residual.block.data) {
      Factor residual = product_.residual.from(row, column);
      tile.addend = is_whole && is_readable<float>(residual, pitch)
                        ? read_or_pack(residual, tile.rows, pitch, buffer)
                        : pack(residual, tile.rows, tile.columns, buffer, pitch);
    }
    auto multiply_into = [&](float* out, Index out_pitch) {
      tile.out = out, tile.out_pitch = out_pitch;
      format_.multiply(tile);
    };
    if (pass.done + pass.depth < product_.depth) return multiply_into(partial, format_.width);
    Factor out = product_.out.from(row, column);
    if (is_whole && out.dtype == DType::Float32 && !program)
      return multiply_into(reinterpret_cast<float*>(out.block.data), out.block.row_step / Index{sizeof(float)});
    multiply_into(buffer, pitch);
    store_sums(out, {buffer, pitch}, tile.rows, tile.columns, program, pass.scratch);
  }

  // Passes every strip over some panels, whose first column in the block is `left`.
  void multiply_strips(const Pass& pass, std::span<const Panel> panels, Index left) const {
    const Block& block = pass.block;
    Index strips = ceil_div(block.rows, format_.height), low_strip = block.rows / strips,
          high_strips = block.rows % strips;
    Index columns = std::min<Index>(panels.size() * format_.width, block.columns - left);
    bool is_last = pass.done + pass.depth == product_.depth;
    // Where the result has long runs of float32, the program takes several strips at once, in place.
    bool defers_program = product_.program && is_last && product_.out.dtype == DType::Float32 &&
                          (columns >= 256 || product_.out.block.row_step == columns * Index{sizeof(float)});
    RegisterTile tile{.a_step = pass.a.block.row_step,
                      .depth = round_up(pass.depth, format_.depth_unit),
                      .alpha = product_.alpha,
                      .low = is_last ? product_.low : -INFINITY,
                      .high = is_last ? product_.high : INFINITY};
    for (Index strip = 0, row = 0, finished = 0; strip < strips; ++strip) {
      // Strips of about one height are faster than full ones and a sliver.
      tile.rows = low_strip + (strip < high_strips);
      tile.a = pass.a.block.from(row, 0).data;
      for (size_t at = 0; at < panels.size(); ++at) {
        tile.panel = panels[at].data;
        tile.upcoming = panels[at].next;
        tile.upcoming.data += strip * tile.upcoming.count * tile.upcoming.step;
        multiply_tile(tile, pass, row, left + at * format_.width, defers_program ? nullptr : product_.program);
      }
      row += tile.rows;
      if (defers_program && (row == block.rows || (row - finished) * columns >= kMostTileArea)) {
        MatrixView sums = product_.out.block.from(block.row + finished, block.column + left);
        run_program(*product_.program, sums, row - finished, columns, pass.scratch);
        finished = row;
      }
    }
  }

  void multiply_block(const Block& block) const {
    Index width = format_.width, padded = round_up(block.columns, width), size = itemsize(format_.activations);
    Index strips = ceil_div(block.rows, format_.height), panel_bytes = format_.panel_bytes(depth_);
    Scratch copied(copies_a_ ? (block.rows + format_.height) * staggered(depth_, size) * size : 0),
        packed(packs_ ? block_panels_ * panel_bytes : 0),
        partial(depth_ < product_.depth ? block.rows * padded * sizeof(float) : 0), scratch(scratch_bytes(product_));
    alignas(64) float bias[kMostColumns];
    read_bias(product_, block.column, block.columns, padded, bias);
    for (Index done = 0; done < product_.depth; done += depth_) {
      Index depth = std::min(depth_, product_.depth - done);
      if (done || block.rows * block.columns * depth > 256 * kGrain) poll_signals();
      if (done == depth_) std::fill_n(bias, padded, 0.f);
      Pass pass{block,       done, depth, read_activations(block, done, depth, copied.as()), bias, partial.as<float>(),
                scratch.as()};
      if (format_.switch_unit) format_.switch_unit(true);
      for (Index left = 0, count; left < block.columns; left += count * width) {
        count = std::min(block_panels_, (padded - left) / width);
        // After these panels come those to their right, or else the next stretch, or else the next block.
        Index next_done = done, next_left = left + count * width;
        if (next_left == padded && done + depth < product_.depth) next_done += depth, next_left = 0;
        else if (next_left == padded) next_done = 0;
        Panel panels[kMostPanels];
        for (Index at = 0, column = left; at < count; ++at, column += width) {
          Factor weight = weight_from(done, block.column + column);
          char* panel = packs_ ? packed.as() + at * panel_bytes : weight.block.data;
          if (packs_) format_.pack(format_, panel, weight, depth, std::min(width, block.columns - column));
          panels[at] = {panel, share_of(next_done, block.column + next_left + at * width, strips)};
        }
        multiply_strips(pass, {panels, panels + count}, left);
      }
      if (format_.switch_unit) format_.switch_unit(false);
    }
  }

  const FusedProduct& product_;
  const Format* stored_;  // Null unless the weight comes packed.
  const Format& format_;
  Index depth_, block_panels_;
  bool packs_, copies_a_;
};

}  // namespace

Index packed_size(DType dtype, Index depth, Index columns) {
  const Format& format = format_for(dtype);
  return round_up(depth, format.depth_unit) * round_up(columns, format.width);
}

void pack_weight(char* panels, const Factor& weight, Index depth, Index columns) {
  const Format& format = format_for(weight.dtype);
  parallel_for(ceil_div(columns, format.width), depth * format.width, [&](Index begin, Index end) {
    for (Index at = begin; at < end; ++at)
      format.pack(format, panels + at * format.panel_bytes(depth), weight.from(0, at * format.width), depth,
                  std::min(format.width, columns - at * format.width));
  });
}

bool suits_panels(const FusedProduct& product) {
  auto [rows, columns, depth] = std::tuple{product.rows, product.columns, product.depth};
  if (product.is_packed || !depth) return depth;
  if (columns <= kLanes<float> / 2 || rows == 1) return false;
  bool is_bfloat16 = depth >= 16 && multiplies_bfloat16(product);
  if (is_bfloat16 && rows > 3 && format_for(DType::BFloat16).switch_unit) return true;
  // The general product is the better at packing a weight by its rows, but it has no kernel for bfloat16.
  if (product.b.block.row_step != itemsize(product.b.dtype)) return is_bfloat16 && rows > kMostRowsToSum;
  // Dot products read all of A again and again, which wide vectors feel once it outgrows the first-level cache.
  return rows > most_rows_for_dots(depth) ||
         (rows * kLanes<float> > 128 && rows * depth * itemsize(product.a.dtype) > 24 * 1024);
}

void multiply_fused(const FusedProduct& product) {
  if (!product.rows || !product.columns) return;
  if (suits_panels(product)) PanelProduct(product).run();
  else multiply_in_blocks(product);
}

}  // namespace rushlight::cpu::ISA
