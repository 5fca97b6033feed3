find_library(LUA_LIBRARY NAMES lua5.4 lua54 lua-5.4 lua REQUIRED)
target_link_libraries(test_lua PRIVATE kstitch_lua_objects ${LUA_LIBRARY})

# A sanitized module loads only into a sanitized interpreter, such as test_lua.
if(NOT KSTITCH_SANITIZE)
  find_program(LUA_EXECUTABLE NAMES lua5.4 lua54 lua REQUIRED)
  file(GLOB scripts CONFIGURE_DEPENDS ../examples/*.lua)
  set(folder ${PROJECT_BINARY_DIR}/lua)
  foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME_WE)
    kstitch_test(example_${name}_lua ${on_simulator} LUA_CPATH_5_4=${folder}/?.so
                 LUA_PATH_5_4=${folder}/?.lua$<SEMICOLON>${folder}/?/init.lua ${LUA_EXECUTABLE}
                 ${script})
  endforeach()
endif()
