#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "device/block.h"
#include "device/stream.h"

struct kst_buffer {
  kst_block *block; /* NULL for no items */
  uint64_t count, item_bytes, flags;

  pthread_mutex_t mutex; /* guards these two */
  kst_stream *stream;
  uint64_t thread; /* as kst_stream_thread gave it */

  char type[];
};

static kst_status allocate(kst_buffer *buffer, kst_resource *resource, uint64_t alignment,
                           kst_error *error) {
  kst_visit visit;
  KST_TRY(kst_visit_open(&visit, buffer->stream, error));
  uint64_t bytes = kst_buffer_bytes(buffer);
  kst_status status = kst_visit_check(&visit, error);
  if (status == KST_OK && bytes)
    status = kst_block_allocate(&visit, resource, bytes, alignment, &buffer->block, error);
  return kst_visit_end(&visit, status, error);
}

kst_status kst_buffer_create(kst_stream *stream, kst_resource *resource, const kst_type *type,
                             uint64_t count, kst_buffer **buffer, kst_error *error) {
  KST_REQUIRE(buffer, error);
  *buffer = NULL;
  KST_REQUIRE(stream, error);
  KST_REQUIRE(type, error);
  const char *name = kst_type_name(type);
  int64_t bytes = 0;
  if (__builtin_mul_overflow(count, kst_type_size(type), &bytes))
    return kst_fail_at(error, KST_LIMIT, "count",
                       "the size of %" PRIu64 " items of %s overflows 63 bits", count, name);
  size_t name_bytes = strlen(name) + 1;
  kst_buffer *made = malloc(sizeof *made + name_bytes);
  if (!made) return kst_fail_memory(error);
  *made = (kst_buffer){.count = count,
                       .item_bytes = kst_type_size(type),
                       .flags = kst_resource_flags(resource),
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .stream = kst_stream_retain(stream),
                       .thread = kst_stream_thread(stream)};
  memcpy(made->type, name, name_bytes);
  kst_status status = allocate(made, resource, kst_type_alignment(type), error);
  if (status == KST_OK)
    *buffer = made;
  else
    kst_buffer_free(made);
  return status;
}

/* Whether this thread can reach the real stream that the buffer is on. */
static bool on_this_thread(const kst_buffer *buffer) {
  return buffer->thread == kst_stream_thread(buffer->stream);
}

static void release(kst_buffer *buffer) {
  kst_visit visit;
  bool released = false;
  if (on_this_thread(buffer) && kst_visit_open(&visit, buffer->stream, NULL) == KST_OK) {
    released = kst_spares_keep(&visit, buffer->block) || kst_block_release(&visit, buffer->block);
    kst_visit_end(&visit, KST_OK, NULL);
  } else {
    kst_block_discard(buffer->block);
  }
  if (!released) kst_blocks_collect(buffer->stream->context);
}

void kst_buffer_free(kst_buffer *buffer) {
  if (!buffer) return;
  if (buffer->block) release(buffer);
  kst_stream_free(buffer->stream);
  pthread_mutex_destroy(&buffer->mutex);
  free(buffer);
}

void *kst_buffer_data(const kst_buffer *buffer) {
  return buffer && buffer->block ? kst_pointer_to(buffer->block->address) : NULL;
}

uint64_t kst_buffer_count(const kst_buffer *buffer) { return buffer ? buffer->count : 0; }

uint64_t kst_buffer_bytes(const kst_buffer *buffer) {
  return buffer ? buffer->count * buffer->item_bytes : 0;
}

kst_status kst_buffer_argument(const kst_buffer *buffer, const char *name, kst_argument *view,
                               kst_error *error) {
  KST_REQUIRE(buffer, error);
  KST_REQUIRE(name, error);
  KST_REQUIRE(view, error);
  if (!(buffer->flags & KST_RESOURCE_DEVICE_REACHES))
    return kst_fail_at(error, KST_INVALID, name,
                       "the device cannot reach this buffer; copy it to one that it can");
  *view = (kst_argument){name, buffer->type, kst_buffer_data(buffer), buffer->count};
  return KST_OK;
}

typedef struct transfer {
  uint64_t first, count;
  const void *other;
  bool write;
} transfer;

static kst_status queue_copy(kst_visit *visit, const kst_buffer *buffer, const transfer *asked,
                             kst_error *error) {
  KST_TRY(kst_visit_check(visit, error));
  if (!asked->count) return KST_OK;
  const kst_context *context = visit->scope.context;
  kst_location location;
  int result = kst_driver_locate(context->driver, asked->other, &location);
  KST_TRY(kst_context_check(context, result, "locate a pointer", error));
  bool wait = location.kind != KST_MEMORY_DEVICE || buffer->flags & KST_RESOURCE_HOST_REACHES;
  if (wait) {
    KST_TRY(kst_visit_refuse_capture(visit, "copy to or from the host", error));
    result = kst_scope_relax(&visit->scope);
  }
  kst_address own = buffer->block->address + asked->first * buffer->item_bytes;
  kst_address other = kst_address_of(asked->other);
  if (!result)
    result =
        context->driver->cuMemcpyAsync(asked->write ? own : other, asked->write ? other : own,
                                       asked->count * buffer->item_bytes, visit->stream->handle);
  KST_TRY(kst_context_check(context, result, "copy memory", error));
  return wait ? kst_visit_wait(visit, error) : KST_OK;
}

static kst_status copy(kst_buffer *buffer, const transfer *asked, kst_error *error) {
  if (asked->first > buffer->count || asked->count > buffer->count - asked->first)
    return kst_fail_at(error, KST_INVALID, "count",
                       "%" PRIu64 " items from item %" PRIu64 " on leave a buffer of %" PRIu64,
                       asked->count, asked->first, buffer->count);
  pthread_mutex_lock(&buffer->mutex);
  kst_visit visit;
  kst_status status = kst_visit_open(&visit, buffer->stream, error);
  if (status == KST_OK)
    status = kst_visit_end(&visit, queue_copy(&visit, buffer, asked, error), error);
  pthread_mutex_unlock(&buffer->mutex);
  return status;
}

kst_status kst_buffer_write(kst_buffer *buffer, uint64_t first, uint64_t count, const void *source,
                            kst_error *error) {
  KST_REQUIRE(buffer, error);
  if (count) KST_REQUIRE(source, error);
  return copy(buffer, &(transfer){first, count, source, true}, error);
}

kst_status kst_buffer_read(kst_buffer *buffer, uint64_t first, uint64_t count, void *destination,
                           kst_error *error) {
  KST_REQUIRE(buffer, error);
  if (count) KST_REQUIRE(destination, error);
  return copy(buffer, &(transfer){first, count, destination, false}, error);
}

static kst_status order_after(const kst_buffer *buffer, kst_stream *stream, kst_error *error) {
  if (stream->context != buffer->stream->context)
    return kst_fail(error, KST_INVALID,
                    "a buffer stays in its CUDA context; copy it to a buffer of the other stream");
  if (on_this_thread(buffer)) return kst_stream_follow(stream, buffer->stream, error);
  return kst_stream_drain_context(stream, error);
}

kst_status kst_buffer_set_stream(kst_buffer *buffer, kst_stream *stream, kst_error *error) {
  KST_REQUIRE(buffer, error);
  KST_REQUIRE(stream, error);
  pthread_mutex_lock(&buffer->mutex);
  kst_stream *former = NULL;
  kst_status status = order_after(buffer, stream, error);
  if (status == KST_OK) {
    former = buffer->stream;
    buffer->stream = kst_stream_retain(stream);
    buffer->thread = kst_stream_thread(stream);
  }
  pthread_mutex_unlock(&buffer->mutex);
  kst_stream_free(former);
  return status;
}
