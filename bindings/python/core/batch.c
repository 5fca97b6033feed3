/* Keeping arrays alive for queued runs. An event costs half as much as a small call, so arrays
 * gather in a batch, and Python's Stream._seal ties one event to all of them. */
#include "binding.h"

#include <structmember.h>
#include <time.h>

enum { MOST_ARRAYS = 256, MOST_BYTES = 32 << 20, LOOKED_BACK = 8, PER_THREAD = 2 };
static const double most_seconds = 2e-3;

static bool is_held(PyObject *batch, PyObject *keeper) {
  Py_ssize_t count = PyList_Size(batch);
  for (Py_ssize_t i = count - 1; i >= 0 && i >= count - LOOKED_BACK; i--)
    if (PyList_GetItem(batch, i) == keeper) return true;
  return false;
}

bool kst_py_hold(kst_py_stream_object *stream, const kst_py_leaf *leaves,
                 const kst_argument *arguments, size_t count) {
  stream->busy = true;
  for (size_t i = 0; i < count; i++) {
    const kst_py_leaf *leaf = &leaves[i];
    if (!leaf->type || leaf->keeper == Py_None || is_held(stream->batch, leaf->keeper)) continue;
    if (PyList_Append(stream->batch, leaf->keeper) < 0) return false;
    double items = (double)arguments[i].count * (double)Py_MAX(arguments[i].width, 1);
    const kst_type *type = leaf->parameter ? leaf->parameter->type : NULL; /* none for scratch */
    stream->batch_bytes += items * (double)(type ? kst_type_size(type) : 1);
  }
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  double now = (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
  /* That handle is another stream on each thread, so no event can serve two calls. */
  if (now < stream->batch_due && stream->batch_bytes < MOST_BYTES &&
      PyList_Size(stream->batch) < MOST_ARRAYS && stream->cuda_stream != PER_THREAD)
    return true;
  stream->batch_due = now + most_seconds;
  PyObject *result = PyObject_CallMethodObjArgs((PyObject *)stream, kst_py._seal, NULL);
  Py_XDECREF(result);
  return result != NULL;
}

static void free_stream(PyObject *object) {
  kst_py_stream_object *self = (kst_py_stream_object *)object;
  PyTypeObject *type = Py_TYPE(object);
  Py_XDECREF(self->handle); /* first, as it waits for the runs */
  Py_XDECREF(self->batch);
  Py_XDECREF(self->library);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF(type);
}

#define MEMBER(name, kind, field)                                                                  \
  { name, kind, offsetof(kst_py_stream_object, field) }

static PyMemberDef members[] = {MEMBER("_handle", T_OBJECT_EX, handle),
                                MEMBER("_library", T_OBJECT_EX, library),
                                MEMBER("handle", T_PYSSIZET, cuda_stream),
                                MEMBER("device", T_INT, device),
                                MEMBER("_busy", T_BOOL, busy),
                                MEMBER("_batch", T_OBJECT_EX, batch),
                                MEMBER("_batch_bytes", T_DOUBLE, batch_bytes),
                                {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, free_stream}, {Py_tp_members, members}, {0}};

PyType_Spec kst_py_stream_type = {"kstitch._core.Stream", sizeof(kst_py_stream_object), 0,
                                  Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
