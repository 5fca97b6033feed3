/* An interpreter with the module linked in, so that sanitizers and failing allocations reach it. It
 * runs the cases that tests/lua/test_<subject>.lua register with host.test. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include <lualib.h>

#include "bindings/lua/core.h"
#include "support/device.h"
#include "support/interpose.h"

static lua_State *interpreter;
static struct CMUnitTest cases[200];
static int functions[KST_COUNT(cases)];
static size_t case_count;

/* Lua tries a failed allocation again, so once this reaches 0, all of them fail. */
static int64_t allocations_left = -1;

static void *allocate(void *user, void *block, size_t old_size, size_t size) {
  if (!size) {
    free(block);
    return NULL;
  }
  if (allocations_left == 0 && (!block || size > old_size)) return NULL;
  if (allocations_left > 0) allocations_left--;
  pause_interposing(true);
  block = realloc(block, size);
  pause_interposing(false);
  return block;
}

static int add_traceback(lua_State *L) {
  luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
  return 1;
}

static void run_case(void **state) {
  lua_settop(interpreter, 0);
  lua_pushcfunction(interpreter, add_traceback);
  lua_rawgeti(interpreter, LUA_REGISTRYINDEX, *(int *)*state);
  if (lua_pcall(interpreter, 0, 0, 1) != LUA_OK) fail_msg("%s", lua_tostring(interpreter, -1));
}

/* (name, function) */
static int add_case(lua_State *L) {
  luaL_argcheck(L, case_count + 1 < KST_COUNT(cases), 1, "too many cases");
  functions[case_count] = luaL_ref(L, LUA_REGISTRYINDEX);
  cases[case_count] = (struct CMUnitTest){strdup(luaL_checkstring(L, 1)), run_case,
                                          .initial_state = &functions[case_count]};
  case_count++;
  return 0;
}

/* ("lua", "library" or "driver", n, function) fails the nth allocation or call of that kind. It
 * tells whether there was one, and then what pcall would. */
static int call_failing(lua_State *L) {
  int kind = luaL_checkoption(L, 1, NULL, (const char *[]){"library", "driver", "lua", NULL});
  lua_Integer n = luaL_checkinteger(L, 2);
  if (kind == 2)
    allocations_left = n;
  else
    fail_call((call_kind)kind, (uint64_t)n);
  bool passed = lua_pcall(L, 0, 1, 0) == LUA_OK;
  bool reached = kind == 2 ? allocations_left == 0 : call_failed();
  allocations_left = -1;
  if (kind != 2) fail_call((call_kind)kind, 0);
  lua_pushboolean(L, reached);
  lua_pushboolean(L, passed);
  lua_rotate(L, -3, 2);
  return 3;
}

static int count_driver_objects(lua_State *L) {
  lua_pushinteger(L, driver_objects());
  return 1;
}

static lua_State *open_interpreter(void) {
  lua_State *L = lua_newstate(allocate, NULL);
  luaL_openlibs(L);
  luaL_requiref(L, "kstitch.core", luaopen_kstitch_core, 0);
  lua_getglobal(L, "package");
  lua_pushliteral(L, "bindings/lua/?.lua;bindings/lua/?/init.lua;tests/lua/?.lua");
  lua_setfield(L, -2, "path");
  static const luaL_Reg host[] = {
      {"test", add_case}, {"failing", call_failing}, {"driver_objects", count_driver_objects}, {0}};
  luaL_newlib(L, host);
  lua_setglobal(L, "host");
  return L;
}

/* The module makes its own library, from the environment. */
static int choose_device(void **state) {
  device_setup(state);
  setenv("KSTITCH_DEVICE", on_gpu() ? "gpu" : "sim", false);
  setenv("KSTITCH_CACHE", "off", false);
  return 0;
}

static void closing_a_state_gives_everything_back_and_spares_other_states(void **state) {
  static const char script[] = "local ks = require 'kstitch'\n"
                               "x = ks.buffer({1, 2, 3}, 'int32', {stream = ks.Stream()})\n"
                               "sum = function() return ks.reduce(x, 'sum'):item() end\n"
                               "assert(sum() == 6)";
  lua_State *kept = open_interpreter(), *closed = open_interpreter();
  assert_false(luaL_dostring(kept, script));
  int64_t before = driver_objects();
  assert_false(luaL_dostring(closed, script));
  assert_true(driver_objects() > before);
  lua_close(closed);
  assert_true(driver_objects() <= before);
  assert_false(luaL_dostring(kept, "assert(sum() == 6)"));
  lua_close(kept);
}

int main(void) {
  interpreter = open_interpreter();
  glob_t files;
  if (glob("tests/lua/test_*.lua", 0, NULL, &files) != 0) return 2;
  int failed = 0;
  for (size_t i = 0; i < files.gl_pathc && !failed; i++)
    if ((failed = luaL_dofile(interpreter, files.gl_pathv[i])))
      print_error("%s\n", luaL_tolstring(interpreter, -1, NULL));
  globfree(&files);
  cases[case_count] = (struct CMUnitTest)cmocka_unit_test(
      closing_a_state_gives_everything_back_and_spares_other_states);
  if (!failed)
    failed = _cmocka_run_group_tests("lua", cases, case_count + 1, choose_device, device_teardown);
  lua_close(interpreter);
  for (size_t i = 0; i < case_count; i++) free((char *)cases[i].name);
  return failed;
}
