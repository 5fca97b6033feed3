rockspec_format = "3.0"
package = "kstitch"
version = "dev-1"
-- `luarocks make` builds the checkout that it is run in.
source = { url = "file://." }
description = {
  summary = "Parallel algorithms for NVIDIA GPUs, with operators given as source text",
}
supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4" }
build = {
  type = "command",
  build_command = [[
    cmake -S . -B build-rock -DKSTITCH_LUA=ON -DLUA_INCLUDE_DIR="$(LUA_INCDIR)" &&
    cmake --build build-rock --target kstitch_lua --parallel `nproc`]],
  install_command = [[
    mkdir -p "$(LUADIR)/kstitch" "$(LIBDIR)/kstitch" &&
    cp bindings/lua/kstitch/*.lua "$(LUADIR)/kstitch" &&
    cp build-rock/lua/kstitch/core.so "$(LIBDIR)/kstitch"]],
  copy_directories = {},
}
