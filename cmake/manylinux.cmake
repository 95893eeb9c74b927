# Builds against the old glibc and the libraries of the toolchain that scripts/build-wheel.sh
# installs, and against none of the system's.
set(prefix "$ENV{GRADFOLD_TOOLCHAIN}")
set(triple "${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu")
set(CMAKE_C_COMPILER "${prefix}/bin/${triple}-gcc")
set(CMAKE_CXX_COMPILER "${prefix}/bin/${triple}-g++")
set(CMAKE_CUDA_COMPILER "${prefix}/bin/nvcc")
set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
set(GRADFOLD_CUDA ON CACHE STRING "")
set(CMAKE_FIND_ROOT_PATH "${prefix}" "${prefix}/${triple}/sysroot")
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
include("${CMAKE_CURRENT_LIST_DIR}/fetched_sources.cmake")

# An old system has an old libstdc++ and an old zlib, which auditwheel never copies.
set(ZLIB_LIBRARY "${prefix}/lib/libz.a" CACHE FILEPATH "")
set(PNG_LIBRARY "${prefix}/lib/libpng.a" CACHE FILEPATH "")
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -Wl,--exclude-libs,ALL,--gc-sections")
endforeach()
set(CMAKE_CXX_FLAGS_INIT "-ffunction-sections -fdata-sections")
set(GRADFOLD_LICENCES "${prefix}/licences")
