cmake_minimum_required(VERSION 3.25)
project(gradfold VERSION 0.1.0 LANGUAGES C CXX)

option(GRADFOLD_TESTS "Build the tests, the examples and the benchmark driver" OFF)
option(GRADFOLD_PYTHON "Build the Python extension module" OFF)
option(GRADFOLD_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(GRADFOLD_SANITIZE_THREADS "Build with the thread sanitizer" OFF)
option(GRADFOLD_UNITY "Compile each folder of the library as one file, which is quicker from cold" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
if(SKBUILD)
  include(cmake/cuda_plugin.cmake)  # ahead of the options below, which nvcc does not take
endif()
include(cmake/dependencies.cmake)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Fused multiply-add would make a model's bytes depend on the processor. Nothing reads the
# floating-point flags, and saying so lets the compiler vectorise selects.
add_compile_options(-ffp-contract=off -fno-trapping-math -Wall -Wextra)
# Highway builds its NEON code with this extension, and GCC will not inline that into code without it,
# such as std::array's. No instruction of the extension is used.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64" AND NOT CMAKE_CXX_FLAGS MATCHES "-m(arch|cpu)=")
  add_compile_options(-march=armv8-a+crypto)
endif()
if(GRADFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(GRADFOLD_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -fno-omit-frame-pointer)
  add_link_options(-fsanitize=thread)
endif()

add_subdirectory(src)
if(GRADFOLD_SANITIZE_THREADS)
  # This file hands tasks to oneTBB, and states the order of fork and join itself. Were it
  # instrumented, its counter of tasks would seem to order them, and so hide their races.
  set_source_files_properties(src/core/context.cpp DIRECTORY src PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=thread COMPILE_DEFINITIONS GRADFOLD_SANITIZE_THREADS
    SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()
if(GRADFOLD_PYTHON)
  add_subdirectory(python)
endif()
if(GRADFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GRADFOLD_TESTS)
  # The tests and the in-tree package look for plug-ins beside themselves.
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/gradfold-plugins")
  foreach(folder src tests python/gradfold)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
    file(CREATE_LINK "${PROJECT_BINARY_DIR}/gradfold-plugins"
         "${PROJECT_BINARY_DIR}/${folder}/gradfold-plugins" SYMBOLIC)
  endforeach()
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
elseif(GRADFOLD_LICENCES)
  include(cmake/wheel.cmake)
endif()
