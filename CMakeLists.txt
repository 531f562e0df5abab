cmake_minimum_required(VERSION 3.20)
project(elm_native LANGUAGES CXX)

option(ELM_NATIVE_OPENMP "Use OpenMP when the compiler has it" ON)
option(ELM_NATIVE_WERROR "Treat compiler warnings as errors" OFF)
option(ELM_NATIVE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(ELM_NATIVE_THIS_CPU "Build only the highest level that this machine runs" OFF)
set(ELM_NATIVE_HIGHEST_LEVEL avx512 CACHE STRING "On x86-64: baseline, avx2 or avx512")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
include(cmake/vendor_eigen.cmake)

if(ELM_NATIVE_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
if(NOT TARGET OpenMP::OpenMP_CXX)
  message(WARNING "Building without OpenMP: elm_native will use one thread.")
endif()

set(KERNELS
    cpp/data/row_hash.cpp
    cpp/data/scaling.cpp
    cpp/data/search.cpp
    cpp/data/warp.cpp
    cpp/linalg/centred_block.cpp
    cpp/linalg/cholesky.cpp
    cpp/linalg/gram.cpp
    cpp/linalg/packed_block.cpp
    cpp/linalg/product.cpp
    cpp/linalg/qr.cpp
    cpp/linalg/selection.cpp
    cpp/linalg/sparse_product.cpp
    cpp/linalg/sparse_rows.cpp
    cpp/linalg/thin_product.cpp
    cpp/linalg/tile.cpp
    cpp/local/cells.cpp
    cpp/local/fit_cells.cpp
    cpp/local/partition.cpp
    cpp/neurons/activation.cpp
    cpp/neurons/box_shares.cpp
    cpp/neurons/boxes.cpp
    cpp/neurons/convolution.cpp
    cpp/neurons/edited_scores.cpp
    cpp/neurons/endpoints.cpp
    cpp/neurons/hadamard.cpp
    cpp/neurons/layer.cpp
    cpp/neurons/ramps.cpp
    cpp/neurons/temporal.cpp
    cpp/runtime/pool.cpp
    cpp/runtime/team.cpp
    cpp/stream/drift.cpp
    cpp/stream/online.cpp
    cpp/text/terms.cpp
    cpp/trees/binned.cpp
    cpp/trees/trees.cpp)
set(BINDINGS
    cpp/bindings/factors.cpp
    cpp/bindings/gil.cpp
    cpp/bindings/images.cpp
    cpp/bindings/inputs.cpp
    cpp/bindings/layers.cpp
    cpp/bindings/local.cpp
    cpp/bindings/module.cpp
    cpp/bindings/series.cpp
    cpp/bindings/solvers.cpp
    cpp/bindings/sparse.cpp
    cpp/bindings/tables.cpp)

# The bindings do no arithmetic, and as one file they parse pybind11 once.
set_source_files_properties(${BINDINGS} PROPERTIES UNITY_GROUP bindings)
# The SVD takes longer to compile than all the rest, so it starts first and waits for nothing.
set_source_files_properties(cpp/linalg/svd.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# Each CPU level is a module of its own: in one binary, the linker would keep a single copy of
# each inline function, whichever level it was compiled for.
function(add_level level)
  pybind11_add_module(${level} MODULE NO_EXTRAS cpp/linalg/svd.cpp ${KERNELS} ${BINDINGS})
  set_target_properties(${level} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  target_precompile_headers(${level} PRIVATE cpp/runtime/views.hpp)
  target_include_directories(${level} PRIVATE cpp)
  target_include_directories(${level} SYSTEM PRIVATE ${EIGEN_DIR})
  target_compile_options(${level} PRIVATE ${ARGN})
  target_compile_definitions(
    ${level} PRIVATE ELM_LEVEL=${level} EIGEN_DONT_PARALLELIZE
                     ELM_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  if(NOT MSVC)
    # Nothing reads floating-point traps or errno, and they keep loops from being vectorised.
    target_compile_options(${level} PRIVATE -fno-trapping-math -fno-math-errno -Wall -Wextra
                                            -Wshadow $<$<BOOL:${ELM_NATIVE_WERROR}>:-Werror>)
  endif()
  if(ELM_NATIVE_SANITIZE)
    target_compile_options(${level} PRIVATE -O1 -g1 -fsanitize=address,undefined
                                            -fno-sanitize-recover=all)
    target_link_options(${level} PRIVATE -fsanitize=address,undefined)
  endif()
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${level} PRIVATE
                        "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
  endif()
  if(TARGET OpenMP::OpenMP_CXX)
    target_link_libraries(${level} PRIVATE OpenMP::OpenMP_CXX)
  endif()
  install(TARGETS ${level} DESTINATION elm_native/_base/kernels)
endfunction()

Python_add_library(cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
install(TARGETS cpu DESTINATION elm_native/_base/kernels)

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGET_IS_X86_64)
set(LEVELS baseline avx2 avx512)
list(FIND LEVELS "${ELM_NATIVE_HIGHEST_LEVEL}" HIGHEST)
if(HIGHEST LESS 0)
  message(FATAL_ERROR "ELM_NATIVE_HIGHEST_LEVEL must be baseline, avx2 or avx512.")
elseif(MSVC OR NOT TARGET_IS_X86_64)
  set(HIGHEST 0)
endif()
math(EXPR COUNT "${HIGHEST} + 1")
list(SUBLIST LEVELS 0 ${COUNT} LEVELS)
if(ELM_NATIVE_THIS_CPU)
  try_run(N_RUNNABLE COMPILED ${CMAKE_BINARY_DIR} ${PROJECT_SOURCE_DIR}/cpp/bindings/cpu.cpp
          COMPILE_DEFINITIONS -DELM_PROBE)
  list(SUBLIST LEVELS 0 ${N_RUNNABLE} LEVELS)
  list(GET LEVELS -1 LEVELS)
endif()

if(baseline IN_LIST LEVELS)
  add_level(baseline)
endif()
if(avx2 IN_LIST LEVELS)
  add_level(avx2 -mavx2 -mfma)
endif()
if(avx512 IN_LIST LEVELS)
  add_level(avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl
            -mprefer-vector-width=512)
  # GCC 12 takes the placeholders in its own AVX-512 intrinsics for uninitialised values. The other
  # levels still check the same sources for those.
  target_compile_options(
    avx512 PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  # Eigen's hand-unrolled AVX-512 products compile slowly, and only the SVD would use them.
  target_compile_definitions(avx512 PRIVATE EIGEN_USE_AVX512_GEMM_KERNELS=0
                                            EIGEN_USE_AVX512_TRSM_KERNELS=0)
endif()

file(GLOB EIGEN_LICENCES ${EIGEN_DIR}/COPYING.*)
install(FILES ${EIGEN_LICENCES} DESTINATION elm_native/_licenses/eigen)
