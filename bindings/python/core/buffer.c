/* The part of kstitch.Buffer that a call makes and reads. */
#include "binding.h"

#include <structmember.h>

PyObject *kst_py_buffer_create(kst_py_stream_object *stream, const kst_type *unit, uint64_t count,
                               PyObject *type, PyObject *shape) {
  kst_stream *handle = kst_py_unwrap(KST_PY_STREAM, stream->handle);
  kst_buffer *buffer = NULL;
  kst_error error;
  if (!handle) return NULL;
  if (KST_PY_UNLOCKED(kst_buffer_create(handle, NULL, unit, count, &buffer, &error)))
    return kst_py_raise(&error);
  PyObject *memory = kst_py_wrap(KST_PY_BUFFER, buffer, (PyObject *)stream);
  PyObject *made = memory ? PyType_GenericAlloc((PyTypeObject *)kst_py.buffer_type, 0) : NULL;
  if (!made) {
    Py_XDECREF(memory);
    return NULL;
  }
  kst_py_buffer_object *self = (kst_py_buffer_object *)made;
  self->memory = memory;
  self->type = Py_NewRef(type);
  self->shape = Py_NewRef(shape);
  self->stream = Py_NewRef((PyObject *)stream);
  self->address = (uintptr_t)kst_buffer_data(buffer);
  self->memory_bytes = kst_buffer_bytes(buffer);
  return made;
}

bool kst_py_read_buffer(kst_py_leaf *leaf) {
  const kst_py_buffer_object *self = (kst_py_buffer_object *)leaf->value;
  if (!self->stream || !self->type || !self->shape || PyTuple_Size(self->shape) != 1 ||
      ((kst_py_stream_object *)self->stream)->library !=
          PyDict_GetItem(kst_py.library_globals, kst_py._current))
    return false;
  leaf->type = Py_NewRef(self->type);
  leaf->stream = Py_NewRef(self->stream);
  leaf->keeper = Py_None;
  leaf->address = (void *)self->address;
  leaf->count = PyLong_AsUnsignedLongLong(PyTuple_GetItem(self->shape, 0));
  return true;
}

static PyObject *buffer_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *stream = NULL, *type = NULL, *shape = NULL;
  Py_ssize_t unit = 0;
  unsigned long long count = 0;
  if (!PyArg_ParseTuple(arguments, "O!nKOO!", kst_py.stream_type, &stream, &unit, &count, &type,
                        &PyTuple_Type, &shape))
    return NULL;
  return kst_py_buffer_create((kst_py_stream_object *)stream, kst_type_scalar(KST_TYPE_UINT, unit),
                              count, type, shape);
}

static PyObject *buffer_copy(PyObject *Py_UNUSED(module), PyObject *arguments) {
  PyObject *capsule = NULL;
  unsigned long long own = 0, host = 0, bytes = 0;
  int write = 0;
  if (!PyArg_ParseTuple(arguments, "OKKKp", &capsule, &own, &host, &bytes, &write)) return NULL;
  kst_buffer *buffer = kst_py_unwrap(KST_PY_BUFFER, capsule);
  if (!buffer) return NULL;
  if (!bytes) Py_RETURN_NONE;
  uint64_t unit = kst_buffer_bytes(buffer) / kst_buffer_count(buffer);
  uint64_t first = (own - (uintptr_t)kst_buffer_data(buffer)) / unit, count = bytes / unit;
  kst_error error;
  if (KST_PY_UNLOCKED(write ? kst_buffer_write(buffer, first, count, (void *)host, &error)
                            : kst_buffer_read(buffer, first, count, (void *)host, &error)))
    return kst_py_raise(&error);
  Py_RETURN_NONE;
}

PyMethodDef kst_py_buffer_methods[] = {{"buffer_create", buffer_create, METH_VARARGS},
                                       {"buffer_copy", buffer_copy, METH_VARARGS},
                                       {0}};

static void free_buffer(PyObject *object) {
  kst_py_buffer_object *self = (kst_py_buffer_object *)object;
  PyTypeObject *type = Py_TYPE(object);
  Py_XDECREF(self->memory);
  Py_XDECREF(self->type);
  Py_XDECREF(self->shape);
  Py_XDECREF(self->stream);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

#define MEMBER(kind, field)                                                                        \
  { "_" #field, kind, offsetof(kst_py_buffer_object, field) }

static PyMemberDef members[] = {MEMBER(T_OBJECT_EX, memory),
                                MEMBER(T_OBJECT_EX, type),
                                MEMBER(T_OBJECT_EX, shape),
                                MEMBER(T_OBJECT_EX, stream),
                                MEMBER(T_ULONGLONG, address),
                                MEMBER(T_ULONGLONG, memory_bytes),
                                {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, free_buffer}, {Py_tp_members, members}, {0}};

PyType_Spec kst_py_buffer_type = {"kstitch._core.Buffer", sizeof(kst_py_buffer_object), 0,
                                  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
