/* The way of every call, whatever the algorithm:
 *
 *   operands -> a key and leaves -> the key's kernel -> arguments -> a stream -> outputs -> run
 *
 * The key holds what the spec depends on, as the objects that were given, so a warm call builds no
 * settings and hashes no source. */
#include "binding.h"

enum { MAX_LEAVES = 256 }; /* more than any spec takes */

typedef struct call {
  PyObject *algorithm, *given_stream; /* borrowed */
  PyObject *key, *kernel, *loaded, *stream, *followers;
  const kst_spec *spec;
  size_t count, given_count; /* the outputs that were allocated follow the leaves that were given */
  kst_py_leaf leaves[MAX_LEAVES];
  kst_argument arguments[MAX_LEAVES];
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
  Py_XDECREF(leaf->layout);
  Py_XDECREF(leaf->bytes);
}

static bool add_to_key(call *self, PyObject *name, PyObject *value) {
  return name && value && PyList_Append(self->key, name) == 0 &&
         PyList_Append(self->key, value) == 0;
}

static bool declare_array(call *self, PyObject *key, const kst_py_leaf *leaf) {
  if (leaf->layout) return add_to_key(self, key, PyTuple_GetItem(leaf->layout, KST_PY_TYPE));
  const char *name = PyUnicode_AsUTF8AndSize(leaf->name, NULL);
  return name && kst_py_refuse(name, "this is no longer an array");
}

/* Each of a node's arguments is a suffix for its name, a value, and for an array a suffix for the
 * setting that takes its type. */
static bool add_node(call *self, PyObject *role, PyObject *node) {
  PyObject *settings = PyObject_GetAttr(node, kst_py.settings);
  PyObject *arguments = settings ? PyObject_GetAttr(node, kst_py.arguments) : NULL;
  bool done = arguments && add_to_key(self, role, settings);
  for (Py_ssize_t i = 0; done && i < PyTuple_Size(arguments); i++) {
    PyObject *entry = PyTuple_GetItem(arguments, i), *suffix = PyTuple_GetItem(entry, 2);
    kst_py_leaf *leaf = add_leaf(self, PyUnicode_Concat(role, PyTuple_GetItem(entry, 0)),
                                 PyTuple_GetItem(entry, 1));
    done = leaf != NULL;
    if (!done || suffix == Py_None) continue;
    PyObject *key = PyUnicode_Concat(role, suffix);
    done = key && kst_py_read_array(leaf, self->given_stream) && declare_array(self, key, leaf);
    Py_XDECREF(key);
  }
  Py_XDECREF(settings);
  Py_XDECREF(arguments);
  return done;
}

static bool add_operand(call *self, PyObject *role, PyObject *value, PyObject *only_arguments) {
  if (PySet_Contains(only_arguments, role) > 0) return add_leaf(self, Py_NewRef(role), value);
  if (PyObject_TypeCheck(value, (PyTypeObject *)kst_py.node_type))
    return add_node(self, role, value);
  if (PyUnicode_CheckExact(value) || PyBool_Check(value)) return add_to_key(self, role, value);
  kst_py_leaf *leaf = add_leaf(self, Py_NewRef(role), value);
  if (!leaf || !kst_py_read_array(leaf, self->given_stream)) return false;
  if (leaf->layout) return declare_array(self, role, leaf);
  drop_leaf(self);
  PyObject *node = PyObject_CallFunctionObjArgs(kst_py.as_node, value, role, NULL);
  bool done = node && add_node(self, role, node);
  Py_XDECREF(node);
  return done;
}

static bool find_kernel(call *self, PyObject *roles, PyObject *const *values) {
  PyObject *only_arguments = PyObject_GetAttr(self->algorithm, kst_py.arguments);
  bool done = only_arguments && (self->key = PyList_New(0));
  for (Py_ssize_t i = 0, count = roles ? PyTuple_Size(roles) : 0; done && i < count; i++)
    if (values[i] != Py_None)
      done = add_operand(self, PyTuple_GetItem(roles, i), values[i], only_arguments);
  Py_XDECREF(only_arguments);
  PyObject *key = done ? PyList_AsTuple(self->key) : NULL;
  if (!key) return false;
  self->kernel = Py_XNewRef(PyDict_GetItemWithError(self->algorithm, key));
  if (!self->kernel && !PyErr_Occurred())
    self->kernel = PyObject_CallMethodObjArgs(self->algorithm, kst_py.prepare, key, NULL);
  Py_DECREF(key);
  return self->kernel != NULL;
}

/* The handle in an attribute, which lives as long as `owner`. */
static void *handle_of(PyObject *owner, PyObject *attribute, kst_py_kind kind) {
  PyObject *capsule = PyObject_GetAttr(owner, attribute);
  void *handle = kst_py_unwrap(kind, capsule);
  Py_XDECREF(capsule);
  return handle;
}

static bool bind_leaves(call *self) {
  if (!(self->spec = handle_of(self->kernel, kst_py.spec, KST_PY_SPEC))) return false;
  for (size_t i = 0; i < self->count; i++) {
    kst_py_leaf *leaf = &self->leaves[i];
    const char *name = PyUnicode_AsUTF8AndSize(leaf->name, NULL);
    if (!name) return false;
    leaf->parameter = kst_spec_find_parameter(self->spec, name);
    self->arguments[i] = (kst_argument){name}; /* the library says what it takes instead */
    if (leaf->parameter &&
        !kst_py_bind(leaf, self->kernel, self->given_stream, &self->arguments[i]))
      return false;
  }
  self->given_count = self->count;
  return true;
}

/* Usually all arrays are on one stream, and there is nothing to check or to put in order. */
static bool choose_stream(call *self) {
  PyObject *common = self->given_stream == Py_None ? NULL : self->given_stream;
  bool agreed = false;
  for (size_t i = 0; i < self->count; i++) {
    if (!self->leaves[i].layout) continue;
    PyObject *own = PyTuple_GetItem(self->leaves[i].layout, KST_PY_ARRAY_STREAM);
    if (!common) common = own;
    if (!(agreed = own == common && own != Py_None)) break;
  }
  if (agreed) {
    self->stream = Py_NewRef(common);
    return true;
  }

  PyObject *layouts = PyDict_New();
  for (size_t i = 0; layouts && i < self->count; i++) {
    const kst_py_leaf *leaf = &self->leaves[i];
    if (leaf->layout && PyDict_SetItem(layouts, leaf->name, leaf->layout) < 0) Py_CLEAR(layouts);
  }
  PyObject *pair = PyObject_CallFunction(kst_py.join, "ON", self->given_stream, layouts);
  if (!pair) return false;
  self->stream = Py_NewRef(PyTuple_GetItem(pair, 0));
  self->followers = Py_NewRef(PyTuple_GetItem(pair, 1));
  Py_DECREF(pair);
  return true;
}

/* A kernel's `loaded` is a pair of a library and its plan there. */
static kst_plan *load_plan(call *self) {
  PyObject *library = PyObject_GetAttr(self->stream, kst_py._library);
  self->loaded = library ? PyObject_GetAttr(self->kernel, kst_py.loaded) : NULL;
  if (self->loaded && PyTuple_GetItem(self->loaded, 0) == library) {
    kst_py.reused++;
  } else if (self->loaded) {
    Py_DECREF(self->loaded);
    self->loaded = PyObject_CallMethodObjArgs(self->kernel, kst_py.load, self->stream, NULL);
  }
  Py_XDECREF(library);
  return self->loaded ? kst_py_unwrap(KST_PY_PLAN, PyTuple_GetItem(self->loaded, 1)) : NULL;
}

static bool allocate_outputs(call *self, kst_plan *plan, kst_stream *stream) {
  const kst_parameter *parameter = NULL;
  for (size_t index = 0; (parameter = kst_spec_parameter(self->spec, index)); index++) {
    bool missing = parameter->kind == KST_OUTPUT_ARRAY && parameter->required;
    for (size_t i = 0; missing && i < self->given_count; i++)
      missing = self->leaves[i].parameter != parameter;
    if (!missing) continue;
    kst_extent extent;
    kst_error error;
    if (KST_PY_UNLOCKED(kst_measure(plan, stream, self->arguments, self->given_count,
                                    parameter->name, &extent, &error)))
      return kst_py_raise(&error);
    PyObject *buffer = PyObject_CallMethod(self->kernel, "allocate", "sKKO", parameter->name,
                                           extent.count, extent.width, self->stream);
    kst_py_leaf *leaf =
        buffer ? add_leaf(self, PyUnicode_FromString(parameter->name), buffer) : NULL;
    Py_XDECREF(buffer);
    if (!leaf) return false;
    leaf->parameter = parameter;
    if (!kst_py_bind(leaf, self->kernel, self->stream, &self->arguments[self->count - 1]))
      return false;
  }
  return true;
}

/* Hands the arrays to the stream, which keeps them until it has passed this run. */
static bool hold_arrays(call *self) {
  PyObject *keepers = PyList_New(0);
  double bytes = 0;
  for (size_t i = 0; keepers && i < self->count; i++) {
    const kst_py_leaf *leaf = &self->leaves[i];
    PyObject *keeper = leaf->layout ? PyTuple_GetItem(leaf->layout, KST_PY_KEEPER) : Py_None;
    if (keeper == Py_None || !leaf->parameter) continue;
    const kst_argument *array = &self->arguments[i];
    bytes += (double)array->count * (double)(array->width ? array->width : 1) *
             (double)kst_type_size(leaf->parameter->type);
    if (PyList_Append(keepers, keeper) < 0) Py_CLEAR(keepers);
  }
  PyObject *size = keepers ? PyFloat_FromDouble(bytes) : NULL;
  PyObject *result = size ? PyObject_CallMethodObjArgs(self->stream, kst_py._hold, keepers, size,
                                                       self->followers, NULL)
                          : NULL;
  Py_XDECREF(keepers);
  Py_XDECREF(size);
  Py_XDECREF(result);
  return result != NULL;
}

static bool launch(call *self) {
  kst_plan *plan = load_plan(self);
  kst_stream *stream = plan ? handle_of(self->stream, kst_py._handle, KST_PY_STREAM) : NULL;
  if (!stream || !allocate_outputs(self, plan, stream)) return false;
  kst_error error;
  kst_status status = KST_PY_UNLOCKED(kst_run(plan, stream, self->arguments, self->count, &error));
  /* A run that fails half way may have queued something. */
  bool queued = status != KST_INVALID && status != KST_FAULT;
  bool held = !queued || hold_arrays(self);
  if (status == KST_OK) return held;
  PyErr_Clear();
  return kst_py_raise(&error);
}

static PyObject *one_or_tuple(PyObject *list) {
  if (!list) return NULL;
  Py_ssize_t count = PyList_Size(list);
  PyObject *result =
      count > 1 ? PyList_AsTuple(list) : Py_NewRef(count ? PyList_GetItem(list, 0) : Py_None);
  Py_DECREF(list);
  return result;
}

/* The buffers that were allocated under `role`; else what the caller gave for it. */
static PyObject *result_of(call *self, PyObject *role, PyObject *roles, PyObject *const *values) {
  Py_ssize_t length = 0;
  const char *name = PyUnicode_AsUTF8AndSize(role, &length);
  PyObject *found = name ? PyList_New(0) : NULL;
  for (size_t i = self->given_count; found && i < self->count; i++) {
    const char *own = self->arguments[i].name;
    if (strncmp(own, name, length) != 0 || (own[length] && own[length] != '.')) continue;
    if (PyList_Append(found, self->leaves[i].value) < 0) Py_CLEAR(found);
  }
  for (Py_ssize_t i = 0; roles && found && !PyList_Size(found) && i < PyTuple_Size(roles); i++)
    if (PyUnicode_Compare(role, PyTuple_GetItem(roles, i)) == 0 &&
        PyList_Append(found, values[i]) < 0)
      Py_CLEAR(found);
  return one_or_tuple(found);
}

static PyObject *collect_results(call *self, PyObject *roles, PyObject *const *values) {
  PyObject *outputs = PyObject_GetAttr(self->algorithm, kst_py.outputs);
  PyObject *results = outputs ? PyList_New(0) : NULL;
  for (Py_ssize_t i = 0; results && i < PyTuple_Size(outputs); i++) {
    PyObject *result = result_of(self, PyTuple_GetItem(outputs, i), roles, values);
    if (!result || PyList_Append(results, result) < 0) Py_CLEAR(results);
    Py_XDECREF(result);
  }
  Py_XDECREF(outputs);
  return one_or_tuple(results);
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count,
                     PyObject *roles) {
  if (count != 2 || !PyDict_Check(values[0]))
    return PyErr_Format(PyExc_TypeError, "expected an algorithm, a stream, and operands by name");
  call self; /* large, so only its head is cleared */
  memset(&self, 0, offsetof(call, leaves));
  self.algorithm = *values++;
  self.given_stream = *values++;
  bool done = find_kernel(&self, roles, values) && bind_leaves(&self) && choose_stream(&self) &&
              launch(&self);
  PyObject *result = done ? collect_results(&self, roles, values) : NULL;
  while (self.count) drop_leaf(&self);
  Py_XDECREF(self.key);
  Py_XDECREF(self.kernel);
  Py_XDECREF(self.loaded);
  Py_XDECREF(self.stream);
  Py_XDECREF(self.followers);
  return result;
}

PyMethodDef kst_py_run_methods[] = {
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL | METH_KEYWORDS}, {0}};
