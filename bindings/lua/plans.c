/* Specs, plans, and runs from a list of names and a list of values. */
#include "core.h"

#define PLAN "kstitch.plan"

KST_LUA_CLOSE(close_spec, KST_LUA_SPEC, kst_spec_free)
KST_LUA_CLOSE(close_plan, PLAN, kst_plan_free)

/* (settings) */
static int new_spec(lua_State *L) {
  size_t count = 0;
  const kst_setting *settings = kst_lua_settings(L, 1, &count);
  kst_spec **spec = kst_lua_new(L, KST_LUA_SPEC, sizeof *spec);
  KST_LUA_TRY(L, kst_spec_create(settings, count, spec, &error));
  return 1;
}

/* (spec, a parameter's name): its type. */
static int type_of_parameter(lua_State *L) {
  const kst_parameter *parameter =
      kst_spec_find_parameter(kst_lua_handle(L, 1, KST_LUA_SPEC), luaL_checkstring(L, 2));
  luaL_argcheck(L, parameter && parameter->type, 2, "no such parameter");
  kst_lua_push_type(L, parameter->type, 1);
  return 1;
}

/* (spec): the names of the output arrays that a run needs. */
static int list_outputs(lua_State *L) {
  const kst_spec *spec = kst_lua_handle(L, 1, KST_LUA_SPEC);
  lua_newtable(L);
  const kst_parameter *parameter = NULL;
  for (size_t i = 0; (parameter = kst_spec_parameter(spec, i)); i++) {
    if (parameter->kind != KST_OUTPUT_ARRAY || !parameter->required) continue;
    lua_pushstring(L, parameter->name);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  return 1;
}

/* (stream, spec) */
static int new_plan(lua_State *L) {
  kst_plan **plan = kst_lua_new(L, PLAN, sizeof *plan);
  KST_LUA_TRY(L, kst_plan_create(kst_lua_handle(L, 1, KST_LUA_STREAM),
                                 kst_lua_handle(L, 2, KST_LUA_SPEC), plan, &error));
  return 1;
}

/* Both are more than the library lets a spec take. */
enum { MOST_ARGUMENTS = 256, MOST_VALUE_BYTES = 8192 };
enum { PLAN_AT = 1, STREAM_AT, NAMES_AT, VALUES_AT };

typedef struct call {
  kst_plan *plan;
  kst_stream *stream;
  size_t count, used;
  kst_argument arguments[MOST_ARGUMENTS];
  _Alignas(8) char bytes[MOST_VALUE_BYTES];
} call;

/* Pops the value. */
static void bind_value(lua_State *L, call *self, const kst_type *type, kst_argument *argument) {
  char *bytes = self->bytes + self->used;
  self->used += (kst_type_size(type) + 7) / 8 * 8;
  if (self->used > sizeof self->bytes) kst_lua_refuse(L, argument->name, "too many values");
  kst_lua_pack(L, argument->name, type, 0, bytes);
  argument->type = kst_type_name(type);
  argument->data = bytes;
}

/* Pops what was given. An array is left for later, and its type is returned. A name that the spec
 * lacks is passed on bare, for the library to explain. */
static const kst_type *bind_on_host(lua_State *L, call *self, kst_argument *argument) {
  const kst_parameter *parameter =
      kst_spec_find_parameter(kst_plan_spec(self->plan), argument->name);
  int top = lua_gettop(L);
  const kst_type *array = NULL;
  if (parameter && parameter->kind == KST_NUMBER) {
    argument->count = kst_lua_count(L, -1, argument->name);
  } else if (parameter && parameter->kind == KST_SEQUENCE) {
    luaL_argexpected(L, lua_istable(L, top), VALUES_AT, "{count, value}");
    bool endless = lua_rawgeti(L, top, 1) == LUA_TNIL;
    argument->count = endless ? KST_UNBOUNDED : kst_lua_count(L, -1, argument->name);
    if (lua_rawgeti(L, top, 2) != LUA_TNIL) bind_value(L, self, parameter->type, argument);
  } else if (parameter && parameter->kind == KST_VALUE && !lua_isuserdata(L, top)) {
    bind_value(L, self, parameter->type, argument);
  } else if (parameter) {
    array = parameter->type;
    if (parameter->kind == KST_VALUE) argument->flags = KST_ON_DEVICE;
  }
  lua_settop(L, top - 1);
  return array;
}

/* Packing a value can run the user's code, so addresses are taken after all of that. */
static void bind(lua_State *L, call *self) {
  luaL_checktype(L, NAMES_AT, LUA_TTABLE);
  luaL_checktype(L, VALUES_AT, LUA_TTABLE);
  self->plan = kst_lua_handle(L, PLAN_AT, PLAN);
  size_t count = self->count = lua_rawlen(L, VALUES_AT);
  self->used = 0;
  luaL_argcheck(L, count <= MOST_ARGUMENTS, VALUES_AT, "too many arguments");
  const kst_type *arrays[MOST_ARGUMENTS];
  for (size_t i = 0; i < count; i++) {
    bool named = lua_rawgeti(L, NAMES_AT, (lua_Integer)i + 1) == LUA_TSTRING;
    luaL_argexpected(L, named, NAMES_AT, "list of strings");
    self->arguments[i] = (kst_argument){lua_tostring(L, -1)};
    lua_pop(L, 1);
    lua_rawgeti(L, VALUES_AT, (lua_Integer)i + 1);
    arrays[i] = bind_on_host(L, self, &self->arguments[i]);
  }
  self->stream = kst_lua_handle(L, STREAM_AT, KST_LUA_STREAM);
  for (size_t i = 0; i < count; i++) {
    if (!arrays[i]) continue;
    kst_argument *argument = &self->arguments[i];
    lua_rawgeti(L, VALUES_AT, (lua_Integer)i + 1);
    kst_lua_bind_array(L, -1, arrays[i], self->stream, argument);
    lua_pop(L, 1);
    if (argument->flags & KST_ON_DEVICE && argument->count != 1)
      kst_lua_refuse(L, argument->name, "expected a buffer of one item, not of %I",
                     (lua_Integer)argument->count);
  }
}

/* (plan, stream, names, values) */
static int run(lua_State *L) {
  call self;
  bind(L, &self);
  KST_LUA_TRY(L, kst_run(self.plan, self.stream, self.arguments, self.count, &error));
  return 0;
}

/* (plan, stream, names, values, an output's name): its count and width. */
static int measure(lua_State *L) {
  const char *name = luaL_checkstring(L, VALUES_AT + 1);
  call self;
  kst_extent extent;
  bind(L, &self);
  KST_LUA_TRY(
      L, kst_measure(self.plan, self.stream, self.arguments, self.count, name, &extent, &error));
  lua_pushinteger(L, (lua_Integer)extent.count);
  lua_pushinteger(L, (lua_Integer)extent.width);
  return 2;
}

void kst_lua_open_plans(lua_State *L) {
  static const luaL_Reg functions[] = {{"spec", new_spec},
                                       {"parameter_type", type_of_parameter},
                                       {"outputs", list_outputs},
                                       {"plan", new_plan},
                                       {"run", run},
                                       {"measure", measure},
                                       {0}};
  kst_lua_define(L, KST_LUA_SPEC, close_spec);
  kst_lua_define(L, PLAN, close_plan);
  luaL_setfuncs(L, functions, 0);
}
