/* Streams and events. */
#include "binding.h"

static PyObject *finish(kst_status status, const kst_error *error) {
  return status ? kst_py_raise(error) : Py_NewRef(Py_None);
}

static PyObject *stream_create(PyObject *Py_UNUSED(module), PyObject *arguments) {
  kst_library *library = NULL;
  PyObject *handle = NULL, *device = NULL;
  if (!PyArg_ParseTuple(arguments, "O&OO", kst_py_library, &library, &handle, &device)) return NULL;
  kst_stream_options options = {sizeof options, .flags = handle == Py_None ? KST_STREAM_NEW : 0};
  if (handle != Py_None) options.cuda_stream = PyLong_AsVoidPtr(handle);
  if (PyErr_Occurred() || (device != Py_None && !PyArg_Parse(device, "i", &options.device)))
    return NULL;
  if (device != Py_None) options.flags |= KST_STREAM_HAS_DEVICE;
  kst_stream *stream = NULL;
  kst_error error;
  if (KST_PY_UNLOCKED(kst_stream_create(library, &options, &stream, &error)))
    return kst_py_raise(&error);
  unsigned long long cuda_stream = (uintptr_t)kst_stream_cuda_stream(stream);
  int number = kst_stream_device(stream), simulated = kst_stream_simulated(stream);
  return Py_BuildValue("NKiO", kst_py_wrap(KST_PY_STREAM, stream, NULL), cuda_stream, number,
                       simulated ? Py_True : Py_False);
}

static PyObject *wait_with(kst_status (*call)(kst_stream *, kst_error *), PyObject *capsule) {
  kst_stream *stream = NULL;
  kst_error error;
  if (!kst_py_stream(capsule, &stream)) return NULL;
  return finish(KST_PY_UNLOCKED(call(stream, &error)), &error);
}

static PyObject *stream_synchronize(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return wait_with(kst_stream_synchronize, capsule);
}

static PyObject *stream_drain_context(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return wait_with(kst_stream_drain_context, capsule);
}

static PyObject *stream_trim(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return wait_with(kst_stream_trim, capsule);
}

static PyObject *stream_capturing(PyObject *Py_UNUSED(module), PyObject *capsule) {
  kst_stream *stream = NULL;
  int32_t capturing = 0;
  kst_error error;
  if (!kst_py_stream(capsule, &stream)) return NULL;
  if (kst_stream_capturing(stream, &capturing, &error)) return kst_py_raise(&error);
  return PyBool_FromLong(capturing);
}

static PyObject *stream_wait(PyObject *Py_UNUSED(module), PyObject *arguments) {
  kst_stream *stream = NULL, *other = NULL;
  kst_error error;
  if (!PyArg_ParseTuple(arguments, "O&O&", kst_py_stream, &stream, kst_py_stream, &other))
    return NULL;
  return finish(KST_PY_UNLOCKED(kst_stream_follow(stream, other, &error)), &error);
}

static PyObject *cuda_stream_wait(PyObject *Py_UNUSED(module), PyObject *arguments) {
  unsigned long long handle = 0;
  kst_stream *stream = NULL;
  kst_error error;
  if (!PyArg_ParseTuple(arguments, "KO&", &handle, kst_py_stream, &stream)) return NULL;
  return finish(KST_PY_UNLOCKED(kst_stream_precede_cuda(stream, (void *)handle, &error)), &error);
}

static PyObject *event_create(PyObject *Py_UNUSED(module), PyObject *capsule) {
  kst_stream *stream = NULL;
  kst_event *event = NULL;
  kst_error error;
  if (!kst_py_stream(capsule, &stream)) return NULL;
  kst_status status = KST_PY_UNLOCKED(kst_event_create(stream, &event, &error));
  if (status == KST_UNSUPPORTED) Py_RETURN_NONE;
  return status ? kst_py_raise(&error) : kst_py_wrap(KST_PY_EVENT, event, NULL);
}

static PyObject *event_over(PyObject *Py_UNUSED(module), PyObject *capsule) {
  kst_event *event = kst_py_unwrap(KST_PY_EVENT, capsule);
  int32_t done = 0;
  if (!event) return NULL;
  /* A context that has failed runs nothing more, and its next call reports why. */
  return PyBool_FromLong(kst_event_query(event, &done, NULL) != KST_OK || done);
}

PyMethodDef kst_py_stream_methods[] = {{"stream_create", stream_create, METH_VARARGS},
                                       {"stream_synchronize", stream_synchronize, METH_O},
                                       {"stream_drain_context", stream_drain_context, METH_O},
                                       {"stream_trim", stream_trim, METH_O},
                                       {"stream_capturing", stream_capturing, METH_O},
                                       {"stream_wait", stream_wait, METH_VARARGS},
                                       {"cuda_stream_wait", cuda_stream_wait, METH_VARARGS},
                                       {"event_create", event_create, METH_O},
                                       {"event_over", event_over, METH_O},
                                       {0}};
