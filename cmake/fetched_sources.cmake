# Builds the C++ libraries from what scripts/fetch-sources.sh unpacked, with this build's compiler
# and standard library. Without those folders, CMake downloads the pinned archives.
foreach(name hwy TBB fmt ICU googletest)
  set(CMAKE_DISABLE_FIND_PACKAGE_${name} ON)
  string(TOUPPER ${name} capitals)
  get_filename_component(folder "${CMAKE_CURRENT_LIST_DIR}/../.toolchains/sources/${name}" ABSOLUTE)
  if(EXISTS "${folder}")
    set(FETCHCONTENT_SOURCE_DIR_${capitals} "${folder}" CACHE PATH "")
  endif()
endforeach()
set(CMAKE_POLICY_VERSION_MINIMUM 3.5)  # CMake 4 would refuse some of them
