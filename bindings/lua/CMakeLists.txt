# The package is laid out in the build folder's lua/, ready to be required or copied.
find_path(LUA_INCLUDE_DIR lauxlib.h PATH_SUFFIXES lua5.4 lua54 lua-5.4 REQUIRED
          DOC "The folder of Lua 5.4's headers")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kstitch_lua_objects OBJECT ${sources})
set_target_properties(kstitch_lua_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                     C_VISIBILITY_PRESET hidden)
target_include_directories(kstitch_lua_objects SYSTEM PUBLIC ${LUA_INCLUDE_DIR})
target_link_libraries(kstitch_lua_objects PUBLIC kstitch_static)

add_library(kstitch_lua MODULE)
set_target_properties(kstitch_lua PROPERTIES PREFIX "" OUTPUT_NAME core
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lua/kstitch)
target_link_libraries(kstitch_lua PRIVATE kstitch_lua_objects)
# lua_close unloads modules, but the driver can still call back into the library after that.
target_link_options(kstitch_lua PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kstitch/*.lua)
foreach(module IN LISTS modules)
  configure_file(${module} ${PROJECT_BINARY_DIR}/lua/${module} COPYONLY)
endforeach()
