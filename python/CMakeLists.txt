execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

# Only the module reads Arrow. The reader is a target of its own, because nanobind optimises for size.
add_library(gradfold_arrow STATIC ../src/io/arrow/arrow_reader.cpp)
target_link_libraries(gradfold_arrow PUBLIC gradfold_static nanoarrow::nanoarrow)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
# Packaging strips the module; in the build folder it keeps its symbols, for profiling.
nanobind_add_module(_core NB_STATIC NOSTRIP NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE gradfold_cli gradfold_arrow)
if(LINUX AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # libc++ brings LLVM's unwinder. If that were loaded ahead of GCC's, the two would call into each
  # other, and an exception in another module, such as PyArrow, would crash.
  target_link_options(_core PRIVATE -lgcc_s)
endif()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION gradfold)
  if(TARGET plugin)
    add_dependencies(_core plugin)
  endif()
else()
  # The build folder holds an importable package: the module, and links to the Python files.
  set(package "${CMAKE_CURRENT_BINARY_DIR}/gradfold")
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
  file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/gradfold" gradfold/*.py)
  foreach(name IN LISTS package_files)
    cmake_path(GET name PARENT_PATH folder)
    file(MAKE_DIRECTORY "${package}/${folder}")
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/gradfold/${name}" "${package}/${name}" SYMBOLIC)
  endforeach()
endif()
