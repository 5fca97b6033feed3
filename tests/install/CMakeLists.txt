# A user's project, which install.sh builds against an installed kstitch.
cmake_minimum_required(VERSION 3.18)
project(user LANGUAGES C)
find_package(kstitch 0.1 REQUIRED COMPONENTS static)

add_executable(cmake_shared ../../examples/first.c)
target_link_libraries(cmake_shared PRIVATE kstitch::kstitch)
add_executable(cmake_static ../../examples/first.c)
target_link_libraries(cmake_static PRIVATE kstitch::kstitch_static)
