/* One leaf of a call as the library's argument. The spec's parameter says what it must be. */
#include "binding.h"

static int64_t number_at(PyObject *tuple, Py_ssize_t index) {
  return PyLong_AsLongLong(PyTuple_GetItem(tuple, index));
}

/* A struct's name is the spec's own, if the array has its layout. */
static const char *name_type(kst_py_leaf *leaf, PyObject *kernel) {
  PyObject *type = leaf->type;
  if (PyUnicode_CheckExact(type)) return PyUnicode_AsUTF8AndSize(type, NULL);
  PyObject *types = PyObject_GetAttr(kernel, kst_py.types);
  PyObject *expected = types ? PyObject_GetItem(types, leaf->name) : NULL;
  int same = expected ? PyObject_RichCompareBool(type, expected, Py_EQ) : -1;
  if (!same) kst_py_refuse(leaf->parameter->name, "the plan takes %S, not %S", expected, type);
  Py_XDECREF(types);
  Py_XDECREF(expected);
  return same > 0 ? kst_type_name(leaf->parameter->type) : NULL;
}

static bool bind_layout(kst_py_leaf *leaf, kst_argument *argument) {
  PyObject *shape = PyTuple_GetItem(leaf->layout, KST_PY_SHAPE);
  PyObject *strides = PyTuple_GetItem(leaf->layout, KST_PY_STRIDES);
  Py_ssize_t dimensions = PyTuple_Size(shape);
  argument->data = PyLong_AsVoidPtr(PyTuple_GetItem(leaf->layout, KST_PY_ADDRESS));
  argument->count = dimensions > 0 ? number_at(shape, 0) : 1;
  argument->width = dimensions > 1 ? number_at(shape, 1) : 0;
  if (PyTuple_GetItem(leaf->layout, KST_PY_READ_ONLY) == Py_True) argument->flags |= KST_READ_ONLY;
  bool strided = strides != Py_None;
  if (strided && argument->count > 1) argument->stride = number_at(strides, 0);
  if (strided && argument->count > 1 && !argument->stride) argument->flags |= KST_BROADCAST;
  if (PyErr_Occurred()) return false;
  if (dimensions < 2) return true;

  const kst_type *type = kst_type_named(argument->type);
  int64_t size = (int64_t)kst_type_size(type ? type : leaf->parameter->type);
  if (dimensions > 2 || !argument->width)
    return kst_py_refuse(argument->name, "has shape %R; reshape it to items, or to rows of items",
                         shape);
  if (strided && argument->count && argument->width > 1 && number_at(strides, 1) != size)
    return kst_py_refuse(argument->name,
                         "has shape %R and strides %R, and each row must be contiguous; copy it",
                         shape, strides);
  return !PyErr_Occurred();
}

static bool bind_array(kst_py_leaf *leaf, PyObject *kernel, kst_argument *argument) {
  if (!(argument->type = name_type(leaf, kernel))) return false;
  argument->data = leaf->address;
  argument->count = leaf->count;
  return !leaf->layout || bind_layout(leaf, argument);
}

static bool bind_count(PyObject *value, kst_argument *argument) {
  PyObject *index = PyNumber_Index(value);
  if (index) argument->count = PyLong_AsUnsignedLongLong(index);
  Py_XDECREF(index);
  if (!PyErr_Occurred() && argument->count != KST_UNBOUNDED) return true;
  return kst_py_refuse(argument->name, "expected a count from 0 to 2^60, not %.80R", value);
}

static bool bind_value(kst_py_leaf *leaf, PyObject *value, kst_argument *argument) {
  const kst_type *type = leaf->parameter->type;
  leaf->bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)kst_type_size(type));
  if (!leaf->bytes) return false;
  char *bytes = PyBytes_AsString(leaf->bytes);
  argument->type = kst_type_name(type);
  argument->data = bytes;
  return kst_py_encode(argument->name, type, value, bytes);
}

/* A count, or a pair of a value and a count, of which either may be None. */
static bool bind_sequence(kst_py_leaf *leaf, kst_argument *argument) {
  PyObject *value = Py_None, *count = leaf->value;
  if (PyTuple_Check(count) && PyTuple_Size(count) == 2) {
    value = PyTuple_GetItem(count, 0);
    count = PyTuple_GetItem(count, 1);
  }
  argument->count = KST_UNBOUNDED;
  return (count == Py_None || bind_count(count, argument)) &&
         (value == Py_None || bind_value(leaf, value, argument));
}

static bool bind_value_anywhere(kst_py_leaf *leaf, PyObject *kernel, kst_argument *argument) {
  if (leaf->stream == Py_None) Py_CLEAR(leaf->type); /* an array on the host is just a value */
  if (!leaf->type) return bind_value(leaf, leaf->value, argument);
  argument->flags = KST_ON_DEVICE;
  if (!bind_array(leaf, kernel, argument)) return false;
  if (argument->count == 1 || argument->width) return true;
  return kst_py_refuse(argument->name, "expected one item, not %llu", argument->count);
}

bool kst_py_bind(kst_py_leaf *leaf, PyObject *kernel, kst_py_reading *reading,
                 kst_argument *argument) {
  kst_parameter_kind kind = leaf->parameter->kind;
  *argument = (kst_argument){leaf->parameter->name};
  if (kind == KST_NUMBER) return bind_count(leaf->value, argument);
  if (kind == KST_SEQUENCE) return bind_sequence(leaf, argument);
  if (!leaf->type && !kst_py_read_array(leaf, reading)) return false;
  if (kind == KST_VALUE) return bind_value_anywhere(leaf, kernel, argument);
  if (leaf->type) return bind_array(leaf, kernel, argument);
  return kst_py_refuse(argument->name, "expected a device array, not %R", Py_TYPE(leaf->value));
}
