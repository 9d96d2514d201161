cmake_minimum_required(VERSION 3.20)
project(rushlight LANGUAGES CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# Levels go from the least capable to the most. That is also the link order, so wherever an inline function is compiled
# at several levels, the linker keeps the copy that runs everywhere it is called.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels baseline avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(all_levels neon)
else()
  set(all_levels baseline)
endif()
set(RUSHLIGHT_LEVELS "${all_levels}" CACHE STRING "The instruction sets to build kernels for")
set(RUSHLIGHT_SANITIZE "" CACHE STRING "The argument of -fsanitize, if any")
set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2)
# GCC 12 warns about its own AVX-512 headers.
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -Wno-uninitialized -Wno-maybe-uninitialized)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv -fno-strict-aliasing -fno-plt
                    -Wall -Wextra -Wno-invalid-offsetof -Wno-missing-field-initializers -Wno-psabi
                    "$<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-conditional-parentheses;-Wno-unknown-warning-option>")
# Without it, macOS does not declare lgamma_r.
add_compile_definitions($<$<PLATFORM_ID:Darwin>:_REENTRANT>)
include_directories(native src/rushlight/_devices ${CMAKE_BINARY_DIR} SYSTEM ${Python_INCLUDE_DIRS})
set(vector_optimization -O3)
# Few processors lack AVX2, so beside it the baseline is built smaller.
if("avx2" IN_LIST RUSHLIGHT_LEVELS AND NOT RUSHLIGHT_SANITIZE)
  set(baseline_flags -O2 -ftree-vectorize -fpeel-loops -falign-functions=1 -falign-loops=1)
endif()
if(RUSHLIGHT_SANITIZE)
  set(vector_optimization -O1)
  # Memory from NumPy may be misaligned, which every supported processor allows.
  add_compile_options(-O1 -fsanitize=${RUSHLIGHT_SANITIZE} -fno-sanitize=alignment -fno-sanitize-recover=all -g1 -DRUSHLIGHT_SANITIZE)
  add_link_options(-fsanitize=${RUSHLIGHT_SANITIZE})
endif()

file(GLOB plain_sources CONFIGURE_DEPENDS native/*.cpp native/*/*.cpp)
file(GLOB vector_sources CONFIGURE_DEPENDS native/cpu/vector/*.cpp)
file(GLOB formula_sources CONFIGURE_DEPENDS src/rushlight/_formula/*.py src/rushlight/_ops/pointwise/*.py)

# The loops of the primitives and of the hot formulas. A file is rewritten only if it changes.
set(generated_families primitive_loops formula_loops)
list(TRANSFORM generated_families REPLACE ".+" "${CMAKE_BINARY_DIR}/\\0.cpp" OUTPUT_VARIABLE generated_sources)
add_custom_command(OUTPUT loops.stamp BYPRODUCTS ${generated_sources}
                   COMMAND Python::Interpreter -B ${CMAKE_SOURCE_DIR}/tools/generate_loops.py ${CMAKE_BINARY_DIR}
                   COMMAND ${CMAKE_COMMAND} -E touch loops.stamp
                   DEPENDS tools/generate_loops.py ${formula_sources})
add_custom_target(generate_loops DEPENDS loops.stamp)

function(list_families macro sources names)
  foreach(source ${sources})
    file(STRINGS ${source} line REGEX "^RUSHLIGHT_KERNELS")
    if(line)
      get_filename_component(name ${source} NAME_WE)
      list(APPEND names ${name})
    endif()
  endforeach()
  list(TRANSFORM names REPLACE ".+" " X(\\0)")
  string(JOIN "" joined ${names})
  set(families "${families}#define ${macro}(X)${joined}\n" PARENT_SCOPE)
endfunction()
list_families(RUSHLIGHT_PLAIN_FAMILIES "${plain_sources}" "")
list_families(RUSHLIGHT_VECTOR_FAMILIES "${vector_sources}" "${generated_families}")
list_families(RUSHLIGHT_LEVELS "" "${RUSHLIGHT_LEVELS}")
file(CONFIGURE OUTPUT families.inc CONTENT "${families}")

add_library(plain OBJECT ${plain_sources})
target_compile_options(plain PRIVATE -ftree-vectorize)
target_precompile_headers(plain PRIVATE native/tensor/bind.h)
set(objects $<TARGET_OBJECTS:plain>)
foreach(level ${RUSHLIGHT_LEVELS})
  add_library(${level} OBJECT ${generated_sources} ${vector_sources})
  add_dependencies(${level} generate_loops)
  target_compile_definitions(${level} PRIVATE ISA=${level})
  target_compile_options(${level} PRIVATE ${vector_optimization} ${${level}_flags})
  target_precompile_headers(${level} PRIVATE native/tensor/bind.h native/cpu/vector/simd.h)
  list(APPEND objects $<TARGET_OBJECTS:${level}>)
endforeach()

find_package(Threads REQUIRED)
Python_add_library(_core MODULE WITH_SOABI ${objects})
target_link_libraries(_core PRIVATE Threads::Threads)
# A small call passes through a dozen files, so they are optimised as one.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto)
if(has_lto AND NOT RUSHLIGHT_SANITIZE)
  set_target_properties(plain _core PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
install(TARGETS _core DESTINATION rushlight)
