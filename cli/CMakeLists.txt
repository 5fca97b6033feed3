find_path(YAML_INCLUDE_DIR yaml.h REQUIRED DOC "The folder of libyaml's yaml.h")
find_library(YAML_LIBRARY yaml REQUIRED DOC "libyaml")

# Reading manifests stands apart, so that tests and fuzzers can call it.
add_library(kstitch_manifest STATIC document.c file.c flatten.c json.c manifest.c support.c)
target_include_directories(kstitch_manifest PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                   ${YAML_INCLUDE_DIR})
target_link_libraries(kstitch_manifest PUBLIC ${YAML_LIBRARY})

# Linked statically, so the command is one file that runs from wherever it is put.
add_executable(kstitch_cli arch.c cache.c export.c info.c main.c show.c warm.c)
set_target_properties(kstitch_cli PROPERTIES OUTPUT_NAME kstitch)
target_link_libraries(kstitch_cli PRIVATE kstitch_manifest kstitch_static Threads::Threads)
install(TARGETS kstitch_cli)
