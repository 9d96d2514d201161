#include "cpu/loops.h"

#include <array>
#include <unordered_map>

namespace rushlight::cpu {
namespace {

std::unordered_map<std::string_view, std::array<Loop, kDTypeCount>> compiled;

bool is_flat(MatrixView block, Index size, Index rows, Index columns) {
  return (block.column_step == size || columns == 1) && (block.row_step == columns * size || rows == 1);
}

}  // namespace

Loops loops;

Reduction as_reduction(std::string_view name) {
  constexpr std::array<std::string_view, 4> kNames = {"sum", "prod", "max", "min"};
  auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) fail(PyExc_ValueError, "unknown reduction '", name, "'");
  return static_cast<Reduction>(found - kNames.begin());
}

void add_loop(std::string_view expression, DType dtype, Loop loop) { compiled[expression][code(dtype)] = loop; }

Loop find_loop(std::string_view expression, DType dtype) {
  auto found = compiled.find(expression);
  return found == compiled.end() ? nullptr : found->second[code(dtype)];
}

void transfer(MatrixView to, DType to_dtype, MatrixView from, DType from_dtype, Index rows, Index columns) {
  if (to_dtype == from_dtype) return loops.move[code(to_dtype)](to, from, rows, columns);
  CastLoop cast = cast_loop(to_dtype, from_dtype);
  Index to_size = itemsize(to_dtype), from_size = itemsize(from_dtype);
  if (is_flat(to, to_size, rows, columns) && is_flat(from, from_size, rows, columns))
    return cast(to.data, from.data, rows * columns);
  if (to.column_step == to_size && from.column_step == from_size && columns >= 16) {
    for (Index row = 0; row < rows; ++row) cast(to.from(row, 0).data, from.from(row, 0).data, columns);
    return;
  }
  // Casts want contiguous elements, so other layouts go through buffers, a piece at a time.
  constexpr Index kPiece = 1024;
  alignas(64) char gathered[kPiece * sizeof(Complex128)], converted[kPiece * sizeof(Complex128)];
  Index piece_columns = std::min(columns, kPiece / std::min<Index>(rows, 16)), piece_rows = kPiece / piece_columns;
  for (Index row = 0; row < rows; row += piece_rows) {
    for (Index column = 0; column < columns; column += piece_columns) {
      Index height = std::min(piece_rows, rows - row), width = std::min(piece_columns, columns - column);
      loops.move[code(from_dtype)]({gathered, width * from_size, from_size}, from.from(row, column), height, width);
      cast(converted, gathered, height * width);
      loops.move[code(to_dtype)](to.from(row, column), {converted, width * to_size, to_size}, height, width);
    }
  }
}

}  // namespace rushlight::cpu
