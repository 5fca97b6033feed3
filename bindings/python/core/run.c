/* The way of every call, whatever the algorithm:
 *
 *   operands -> a key and leaves -> the key's kernel -> arguments -> a stream -> outputs -> run
 *
 * The key holds what the spec depends on, as the objects that were given, so a warm call builds no
 * settings and hashes no source. */
#include "binding.h"

enum { MAX_LEAVES = 256, MAX_KEY = 4 * MAX_LEAVES }; /* more than any spec takes */

typedef struct call {
  PyObject *algorithm; /* borrowed */
  kst_py_reading reading;
  PyObject *kernel, *loaded, *followers;
  kst_py_stream_object *stream;
  Py_ssize_t key_size;
  const kst_spec *spec;
  kst_plan *plan;
  kst_stream *handle;
  size_t count, given_count; /* the outputs that were allocated follow the leaves that were given */
  kst_py_leaf leaves[MAX_LEAVES];
  kst_argument arguments[MAX_LEAVES];
  PyObject *key[MAX_KEY];
} call;

/* Takes over `name`, which is NULL after a failure. */
static kst_py_leaf *add_leaf(call *self, PyObject *name, PyObject *value) {
  if (name && self->count == MAX_LEAVES) {
    Py_CLEAR(name);
    kst_py_refuse("arguments", "a call has more than %d arrays and values", MAX_LEAVES);
  }
  if (!name) return NULL;
  self->leaves[self->count] = (kst_py_leaf){name, Py_NewRef(value)};
  return &self->leaves[self->count++];
}

static void drop_leaf(call *self) {
  kst_py_leaf *leaf = &self->leaves[--self->count];
  Py_DECREF(leaf->name);
  Py_DECREF(leaf->value);
  Py_XDECREF(leaf->type);
  Py_XDECREF(leaf->stream);
  Py_XDECREF(leaf->layout);
  Py_XDECREF(leaf->bytes);
}

static bool add_to_key(call *self, PyObject *name, PyObject *value) {
  if (self->key_size == MAX_KEY)
    return kst_py_refuse("arguments", "a call has more than %d operands", MAX_KEY / 2);
  self->key[self->key_size++] = Py_NewRef(name);
  self->key[self->key_size++] = Py_NewRef(value);
  return true;
}

/* An array of several dimensions is declared as rows by a second entry, of an ellipsis. */
static bool declare_array(call *self, PyObject *key, const kst_py_leaf *leaf) {
  bool rows = leaf->layout && PyTuple_Size(PyTuple_GetItem(leaf->layout, KST_PY_SHAPE)) > 1 &&
              PyUnicode_Compare(key, leaf->name) == 0;
  if (leaf->type)
    return add_to_key(self, key, leaf->type) && (!rows || add_to_key(self, key, Py_Ellipsis));
  const char *name = PyUnicode_AsUTF8AndSize(leaf->name, NULL);
  return name && kst_py_refuse(name, "this is no longer an array");
}

/* Each of a node's arguments is a suffix for its name, a value, and for an array a suffix for the
 * setting that takes its type. */
static bool add_node(call *self, PyObject *role, PyObject *node) {
  PyObject *settings = PyObject_GetAttr(node, kst_py._settings);
  PyObject *arguments = settings ? PyObject_GetAttr(node, kst_py._arguments) : NULL;
  bool done = arguments && add_to_key(self, role, settings);
  for (Py_ssize_t i = 0; done && i < PyTuple_Size(arguments); i++) {
    PyObject *entry = PyTuple_GetItem(arguments, i), *suffix = PyTuple_GetItem(entry, 2);
    kst_py_leaf *leaf = add_leaf(self, PyUnicode_Concat(role, PyTuple_GetItem(entry, 0)),
                                 PyTuple_GetItem(entry, 1));
    done = leaf != NULL;
    if (!done || suffix == Py_None) continue;
    PyObject *key = PyUnicode_Concat(role, suffix);
    done = key && kst_py_read_array(leaf, &self->reading) && declare_array(self, key, leaf);
    Py_XDECREF(key);
  }
  Py_XDECREF(settings);
  Py_XDECREF(arguments);
  return done;
}

static bool add_operand(call *self, PyObject *role, PyObject *value, PyObject *only_arguments) {
  if (PySet_Contains(only_arguments, role) > 0) return add_leaf(self, Py_NewRef(role), value);
  if (PyUnicode_CheckExact(value) || PyBool_Check(value)) return add_to_key(self, role, value);
  if (PyObject_TypeCheck(value, (PyTypeObject *)kst_py.node_type))
    return add_node(self, role, value);
  kst_py_leaf *leaf = add_leaf(self, Py_NewRef(role), value);
  if (!leaf || !kst_py_read_array(leaf, &self->reading)) return false;
  if (leaf->type) return declare_array(self, role, leaf);
  drop_leaf(self);
  PyObject *node = PyObject_CallFunctionObjArgs(kst_py.as_node, value, role, NULL);
  bool done = node && add_node(self, role, node);
  Py_XDECREF(node);
  return done;
}

static bool find_kernel(call *self, PyObject *roles, PyObject *const *values) {
  PyObject *only_arguments = PyObject_GetAttr(self->algorithm, kst_py.arguments);
  bool done = only_arguments != NULL;
  for (Py_ssize_t i = 0, count = roles ? PyTuple_Size(roles) : 0; done && i < count; i++)
    if (values[i] != Py_None)
      done = add_operand(self, PyTuple_GetItem(roles, i), values[i], only_arguments);
  Py_XDECREF(only_arguments);
  PyObject *key = done ? PyTuple_New(self->key_size) : NULL;
  if (!key) return false;
  for (; self->key_size > 0; self->key_size--)
    PyTuple_SetItem(key, self->key_size - 1, self->key[self->key_size - 1]);
  self->kernel = Py_XNewRef(PyDict_GetItemWithError(self->algorithm, key));
  if (!self->kernel && !PyErr_Occurred())
    self->kernel = PyObject_CallMethodObjArgs(self->algorithm, kst_py.prepare, key, NULL);
  Py_DECREF(key);
  return self->kernel != NULL;
}

static bool bind_leaves(call *self) {
  PyObject *capsule = PyObject_GetAttr(self->kernel, kst_py.spec);
  self->spec = kst_py_unwrap(KST_PY_SPEC, capsule);
  Py_XDECREF(capsule); /* the kernel keeps it */
  if (!self->spec) return false;
  for (size_t i = 0; i < self->count; i++) {
    kst_py_leaf *leaf = &self->leaves[i];
    const char *name = PyUnicode_AsUTF8AndSize(leaf->name, NULL);
    if (!name) return false;
    leaf->parameter = kst_spec_find_parameter(self->spec, name);
    self->arguments[i] = (kst_argument){name}; /* the library says what it takes instead */
    if (!strcmp(name, "scratch")) {
      if (!kst_py_bind_scratch(leaf, &self->reading, &self->arguments[i])) return false;
    } else if (leaf->parameter &&
               !kst_py_bind(leaf, self->kernel, &self->reading, &self->arguments[i])) {
      return false;
    }
  }
  self->given_count = self->count;
  return true;
}

/* Usually all arrays are on one stream, and there is nothing to check or to put in order. */
static bool choose_stream(call *self) {
  PyObject *given = self->reading.given_stream, *common = given == Py_None ? NULL : given;
  bool agreed = false;
  for (const kst_py_leaf *leaf = self->leaves; leaf < self->leaves + self->count; leaf++) {
    if (!leaf->type) continue;
    if (!common) common = leaf->stream;
    if (!(agreed = leaf->stream == common && common != Py_None)) break;
  }
  if (agreed) {
    self->stream = (kst_py_stream_object *)Py_NewRef(common);
    return true;
  }

  PyObject *arrays = PyList_New(0);
  for (const kst_py_leaf *leaf = self->leaves; arrays && leaf < self->leaves + self->count; leaf++)
    if (leaf->type) kst_py_append(&arrays, PyTuple_Pack(3, leaf->name, leaf->stream, leaf->keeper));
  PyObject *pair = PyObject_CallFunction(kst_py.join, "ON", given, arrays);
  if (!pair) return false;
  self->stream = (kst_py_stream_object *)Py_NewRef(PyTuple_GetItem(pair, 0));
  self->followers = Py_NewRef(PyTuple_GetItem(pair, 1));
  Py_DECREF(pair);
  return true;
}

/* A kernel's `loaded` is a pair of a library and its plan there. */
static bool load_plan(call *self) {
  self->loaded = PyObject_GetAttr(self->kernel, kst_py.loaded);
  if (self->loaded && PyTuple_GetItem(self->loaded, 0) == self->stream->library) {
    kst_py.reused++;
  } else if (self->loaded) {
    Py_DECREF(self->loaded);
    self->loaded = PyObject_CallMethodObjArgs(self->kernel, kst_py.load, self->stream, NULL);
  }
  return self->loaded &&
         (self->plan = kst_py_unwrap(KST_PY_PLAN, PyTuple_GetItem(self->loaded, 1))) &&
         (self->handle = kst_py_unwrap(KST_PY_STREAM, self->stream->handle));
}

static bool measure(call *self, const char *name, kst_extent *extent) {
  kst_error error;
  return KST_PY_UNLOCKED(kst_measure(self->plan, self->handle, self->arguments, self->given_count,
                                     name, extent, &error)) == KST_OK ||
         kst_py_raise(&error);
}

/* A result's rows get the axes that those of the given arrays have. */
static PyObject *shape_for(const call *self, kst_extent extent) {
  const kst_py_leaf *rows = extent.width ? self->reading.rows : NULL;
  PyObject *like = rows ? PyTuple_GetItem(rows->layout, KST_PY_SHAPE) : NULL;
  Py_ssize_t dimensions = like ? PyTuple_Size(like) : 1;
  PyObject *shape = PyTuple_New(dimensions);
  for (Py_ssize_t i = 0; shape && i < dimensions; i++) {
    PyObject *length =
        i ? Py_NewRef(PyTuple_GetItem(like, i)) : PyLong_FromUnsignedLongLong(extent.count);
    if (!length || PyTuple_SetItem(shape, i, length) < 0) Py_CLEAR(shape);
  }
  return shape;
}

/* `entry` holds the parameter's name and type as Python has them. */
static bool allocate(call *self, const kst_parameter *parameter, PyObject *entry) {
  kst_extent extent;
  PyObject *shape = measure(self, parameter->name, &extent) ? shape_for(self, extent) : NULL;
  if (!shape) return false;
  uint64_t items = 0;
  if (!self->reading.empty_rows &&
      __builtin_mul_overflow(extent.count, Py_MAX(extent.width, 1), &items))
    items = UINT64_MAX;
  PyObject *buffer =
      kst_py_buffer_create(self->stream, parameter->type, items, PyTuple_GetItem(entry, 1), shape);
  Py_DECREF(shape);
  bool done = buffer && add_leaf(self, Py_NewRef(PyTuple_GetItem(entry, 0)), buffer);
  if (done)
    self->arguments[self->count - 1] = (kst_argument){
        parameter->name, kst_type_name(parameter->type),
        (void *)((kst_py_buffer_object *)buffer)->address, extent.count, .width = extent.width};
  Py_XDECREF(buffer);
  return done;
}

static bool allocate_outputs(call *self) {
  PyObject *entries = PyObject_GetAttr(self->kernel, kst_py.parameters);
  bool done = entries != NULL;
  const kst_parameter *parameter = NULL;
  for (Py_ssize_t index = 0; done && (parameter = kst_spec_parameter(self->spec, index)); index++) {
    bool missing = parameter->kind == KST_PARAMETER_OUTPUT && parameter->required;
    for (size_t i = 0; missing && i < self->given_count; i++)
      missing = self->leaves[i].parameter != parameter;
    if (missing) done = allocate(self, parameter, PyList_GetItem(entries, index));
  }
  Py_XDECREF(entries);
  return done;
}

static bool conclude(call *self) {
  if (!kst_py_hold(self->stream, self->leaves, self->arguments, self->count)) return false;
  for (Py_ssize_t i = 0; self->followers && i < PyList_Size(self->followers); i++) {
    PyObject *follower = PyList_GetItem(self->followers, i);
    PyObject *result = PyObject_CallMethodObjArgs(follower, kst_py.wait, self->stream, NULL);
    if (!result) return false;
    Py_DECREF(result);
  }
  return true;
}

static bool launch(call *self) {
  kst_extent unused;
  if (self->reading.empty_rows) return measure(self, "scratch", &unused);
  kst_error error;
  kst_status status =
      KST_PY_UNLOCKED(kst_run(self->plan, self->handle, self->arguments, self->count, &error));
  /* A run that fails half way may have queued something. */
  bool queued = status != KST_INVALID && status != KST_FAULT;
  bool held = !queued || conclude(self);
  if (status == KST_OK) return held;
  PyErr_Clear();
  return kst_py_raise(&error);
}

static PyObject *one_or_tuple(PyObject *list) {
  if (!list) return NULL;
  PyObject *result =
      PyList_Size(list) == 1 ? Py_NewRef(PyList_GetItem(list, 0)) : PyList_AsTuple(list);
  Py_DECREF(list);
  return result;
}

static bool is_under(const char *name, const char *role) {
  size_t length = strlen(role);
  return !strncmp(name, role, length) && (!name[length] || name[length] == '.');
}

/* The buffers that were allocated under `role`; else what the caller gave for it. */
static PyObject *result_of(call *self, PyObject *role, PyObject *roles, PyObject *const *values) {
  if (self->count > self->given_count) {
    const char *name = PyUnicode_AsUTF8AndSize(role, NULL);
    PyObject *found = name ? PyList_New(0) : NULL;
    for (size_t i = self->given_count; found && i < self->count; i++)
      if (is_under(self->arguments[i].name, name))
        kst_py_append(&found, Py_NewRef(self->leaves[i].value));
    if (!found || PyList_Size(found)) return one_or_tuple(found);
    Py_DECREF(found);
  }
  /* Names are nearly always interned, so identity is tried first. */
  Py_ssize_t count = roles ? PyTuple_Size(roles) : 0;
  for (Py_ssize_t i = 0; i < count; i++)
    if (PyTuple_GetItem(roles, i) == role) return Py_NewRef(values[i]);
  for (Py_ssize_t i = 0; i < count; i++)
    if (PyUnicode_Compare(PyTuple_GetItem(roles, i), role) == 0) return Py_NewRef(values[i]);
  Py_RETURN_NONE;
}

static PyObject *collect_results(call *self, PyObject *roles, PyObject *const *values) {
  PyObject *outputs = PyObject_GetAttr(self->algorithm, kst_py.outputs), *results = NULL;
  if (!outputs) return NULL;
  Py_ssize_t count = PyTuple_Size(outputs);
  if (count < 2) {
    results =
        count ? result_of(self, PyTuple_GetItem(outputs, 0), roles, values) : Py_NewRef(Py_None);
  } else {
    results = PyList_New(0);
    for (Py_ssize_t i = 0; results && i < count; i++)
      kst_py_append(&results, result_of(self, PyTuple_GetItem(outputs, i), roles, values));
    results = one_or_tuple(results);
  }
  Py_DECREF(outputs);
  return results;
}

static PyObject *finish_run(call *self, PyObject *roles, PyObject *const *values) {
  return allocate_outputs(self) && launch(self) ? collect_results(self, roles, values) : NULL;
}

static PyObject *finish_measuring(call *self, PyObject *Py_UNUSED(roles),
                                  PyObject *const *Py_UNUSED(values)) {
  kst_extent extent;
  return measure(self, "scratch", &extent) ? PyLong_FromUnsignedLongLong(extent.count) : NULL;
}

static PyObject *perform(PyObject *const *values, Py_ssize_t count, PyObject *roles,
                         PyObject *(*finish)(call *, PyObject *, PyObject *const *)) {
  if (count != 2 || !PyDict_Check(values[0]))
    return PyErr_Format(PyExc_TypeError, "expected an algorithm, a stream, and operands by name");
  call self; /* large, so only its head is cleared */
  memset(&self, 0, offsetof(call, leaves));
  self.algorithm = *values++;
  self.reading.given_stream = *values++;
  bool done = find_kernel(&self, roles, values) && bind_leaves(&self) && choose_stream(&self) &&
              load_plan(&self);
  PyObject *result = done ? finish(&self, roles, values) : NULL;
  while (self.count) drop_leaf(&self);
  while (self.key_size) Py_DECREF(self.key[--self.key_size]);
  Py_XDECREF(self.kernel);
  Py_XDECREF(self.loaded);
  Py_XDECREF((PyObject *)self.stream);
  Py_XDECREF(self.followers);
  return result;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count,
                     PyObject *roles) {
  return perform(values, count, roles, finish_run);
}

static PyObject *scratch_bytes(PyObject *Py_UNUSED(module), PyObject *const *values,
                               Py_ssize_t count, PyObject *roles) {
  return perform(values, count, roles, finish_measuring);
}

PyMethodDef kst_py_run_methods[] = {
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL | METH_KEYWORDS},
    {"scratch_bytes", (PyCFunction)(void (*)(void))scratch_bytes, METH_FASTCALL | METH_KEYWORDS},
    {0}};
