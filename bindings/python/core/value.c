/* Python values as the bytes of a type. The library decides what fits. */
#include "binding.h"

static bool is_number(PyObject *value) {
  return PyLong_Check(value) || PyFloat_Check(value) || PyComplex_Check(value);
}

static bool encode_number(const char *key, const kst_type *type, PyObject *value, char *bytes) {
  union {
    int64_t whole;
    uint64_t natural;
    double parts[2];
  } number = {0};
  kst_type_kind kind = KST_COMPLEX;
  int beyond = 0;
  if (PyLong_Check(value)) {
    kind = KST_INT;
    number.whole = PyLong_AsLongLongAndOverflow(value, &beyond);
  } else {
    number.parts[0] = PyComplex_RealAsDouble(value);
    number.parts[1] = PyComplex_Check(value) ? PyComplex_ImagAsDouble(value) : 0;
  }
  if (beyond) {
    kind = KST_UINT;
    number.natural = PyLong_AsUnsignedLongLong(value);
  }
  /* Only a float can hold an integer of over 64 bits. */
  if (beyond && PyErr_Occurred() && kst_type_kind_of(type) >= KST_FLOAT) {
    PyErr_Clear();
    kind = KST_FLOAT;
    number.parts[0] = PyLong_AsDouble(value);
  }
  if (PyErr_Occurred())
    return kst_py_refuse(key, "an integer of over 64 bits does not fit %s", kst_type_name(type));
  const kst_type *given = kst_type_scalar(kind, kind == KST_COMPLEX ? 16 : 8);
  kst_error error;
  return kst_type_convert(type, bytes, given, &number, &error) == KST_OK ||
         kst_py_refuse(key, "%s", error.message);
}

/* Takes over `item`, which is NULL after a failure. */
static bool encode_item(const char *key, const kst_type *type, PyObject *item, char *bytes) {
  bool done = item && kst_py_encode(key, type, item, bytes);
  Py_XDECREF(item);
  return done;
}

static bool encode_items(const char *key, const kst_type *type, Py_ssize_t count, PyObject *items,
                         char *bytes) {
  if (PySequence_Size(items) != count)
    return kst_py_refuse(key, "expected %zd items of %s, not %.80R", count, kst_type_name(type),
                         items);
  for (Py_ssize_t i = 0; i < count; i++, bytes += kst_type_size(type))
    if (!encode_item(key, type, PySequence_GetItem(items, i), bytes)) return false;
  return true;
}

static bool encode_struct(const char *key, const kst_type *type, PyObject *value, char *bytes) {
  Py_ssize_t count = 0;
  while (kst_type_field(type, count)) count++;
  bool named = PyDict_Check(value);
  if (!(named || PyTuple_Check(value) || PyList_Check(value)) || PyObject_Size(value) != count)
    return kst_py_refuse(key, "expected the %zd fields of a struct, not %.80R", count, value);
  memset(bytes, 0, kst_type_size(type));
  for (Py_ssize_t i = 0; i < count; i++) {
    const kst_field *field = kst_type_field(type, i);
    PyObject *item =
        named ? PyMapping_GetItemString(value, field->name) : PySequence_GetItem(value, i);
    if (!item) return kst_py_refuse(key, "the field \"%s\" is missing", field->name);
    char *at = bytes + field->offset;
    bool done = field->length ? encode_items(key, field->type, (Py_ssize_t)field->length, item, at)
                              : kst_py_encode(key, field->type, item, at);
    Py_DECREF(item);
    if (!done) return false;
  }
  return true;
}

bool kst_py_encode(const char *key, const kst_type *type, PyObject *value, char *bytes) {
  /* NumPy's scalars, and its arrays of one item, give a Python value that loses nothing. */
  PyObject *plain = is_number(value) ? NULL : PyObject_CallMethodObjArgs(value, kst_py.item, NULL);
  PyErr_Clear();
  if (plain) value = plain;
  bool done = false;
  if (kst_type_kind_of(type) == KST_STRUCT)
    done = encode_struct(key, type, value, bytes);
  else if (is_number(value))
    done = encode_number(key, type, value, bytes);
  else
    kst_py_refuse(key, "expected a number that fits %s, not %.80R", kst_type_name(type), value);
  Py_XDECREF(plain);
  return done;
}

static PyObject *encode(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name = NULL;
  PyObject *items = NULL;
  Py_ssize_t count = 0;
  unsigned long long address = 0;
  if (!PyArg_ParseTuple(arguments, "sOnK", &name, &items, &count, &address)) return NULL;
  const kst_type *type = kst_type_named(name);
  if (!type) return kst_py_refuse("dtype", "unknown type \"%s\"", name);
  return encode_items("values", type, count, items, (char *)address) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *type_size(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name = NULL;
  if (!PyArg_ParseTuple(arguments, "s", &name)) return NULL;
  const kst_type *type = kst_type_named(name);
  return type
             ? PyLong_FromSize_t(kst_type_size(type))
             : kst_py_refuse("dtype", "unknown type \"%s\"; expected a name such as float32", name);
}

PyMethodDef kst_py_value_methods[] = {
    {"encode", encode, METH_VARARGS}, {"type_size", type_size, METH_VARARGS}, {0}};
