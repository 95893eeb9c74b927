cmake_minimum_required(VERSION 3.25)
project(serve LANGUAGES C)

find_package(gradfold REQUIRED)
add_executable(serve serve.c)
target_link_libraries(serve PRIVATE gradfold::gradfold)
