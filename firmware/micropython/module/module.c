/* `_piq.Engine`: the C runtime behind the methods of piq/engine.py.
 *
 * `piq.Model` checks the arguments, and its `Image` reads the file. All memory is on MicroPython's
 * heap, where the collector finds it through the engine's pointers to the start of each block. */
#include "py/objlist.h"
#include "py/runtime.h"

#include "piq.h"

typedef struct {
    mp_obj_base_t base;
    mp_obj_t image, on_page;
    mp_obj_t raised; /* by a callback, and held until the runtime has returned */
    ptrdiff_t read;
    piq_pager pager;
    piq_model model;
    piq_session *session;
    void *arena, *bulk;
} engine;

static engine *engine_of(mp_obj_t object) { return MP_OBJ_TO_PTR(object); }

static mp_buffer_info_t buffer_of(mp_obj_t object, mp_uint_t use) {
    mp_buffer_info_t buffer;
    mp_get_buffer_raise(object, &buffer, use);
    return buffer;
}

static void check(engine *self, piq_status status) {
    const mp_obj_t raised = self->raised;
    const uint32_t page = self->pager.failed_page;
    self->raised = MP_OBJ_NULL;
    self->pager.failed_page = PIQ_NO_PAGE;
    if (raised != MP_OBJ_NULL) nlr_raise(raised);
    if (status == PIQ_OK) return;
    if (page != PIQ_NO_PAGE)
        mp_raise_msg_varg(&mp_type_OSError, MP_ERROR_TEXT("page %u: %s"), (unsigned)page,
                          piq_status_text(status));
    mp_raise_msg_varg(&mp_type_ValueError, MP_ERROR_TEXT("%s"), piq_status_text(status));
}

static void read_page(void *user, uint64_t offset, void *buffer, size_t bytes) {
    engine *self = user;
    nlr_buf_t jump;
    self->read = -1;
    if (nlr_push(&jump) == 0) {
        const mp_obj_t read = mp_load_attr(self->image, MP_QSTR_read);
        self->read = mp_obj_get_int(mp_call_function_2(read, mp_obj_new_int_from_ull(offset),
                                                       mp_obj_new_bytearray_by_ref(bytes, buffer)));
        nlr_pop();
    } else if (!mp_obj_exception_match(MP_OBJ_FROM_PTR(jump.ret_val),
                                       MP_OBJ_FROM_PTR(&mp_type_OSError))) {
        self->raised = MP_OBJ_FROM_PTR(jump.ret_val);
    }
}

static ptrdiff_t bytes_read(void *user) { return ((engine *)user)->read; }

/* Ctrl-C and scheduled callbacks get their turn here too. */
static bool after_page(void *user) {
    engine *self = user;
    nlr_buf_t jump;
    if (self->raised != MP_OBJ_NULL) return false;
    if (nlr_push(&jump) != 0) {
        self->raised = MP_OBJ_FROM_PTR(jump.ret_val);
        return false;
    }
    mp_event_handle_nowait();
    if (self->on_page != mp_const_none) mp_call_function_0(self->on_page);
    nlr_pop();
    return true;
}

static void open_image(engine *self) {
    const mp_buffer_info_t resident =
        buffer_of(mp_load_attr(self->image, MP_QSTR_resident), MP_BUFFER_READ);
    piq_sizes sizes;
    self->pager = (piq_pager){
        .start = read_page, .wait = bytes_read, .user = self, .failed_page = PIQ_NO_PAGE};
    check(self, piq_measure(resident.buf, resident.len, &sizes));
    self->pager.buffer_bytes = sizes.page_bytes;
    for (size_t i = 0; i < 2; i++) self->pager.buffers[i] = m_new(uint8_t, sizes.page_bytes);
    self->pager.pinned = m_new0(const void *, sizes.pages);
    check(self, piq_open(&self->model, resident.buf, resident.len, &self->pager));
}

/* Engine(image, context, batch, cache, on_page) */
static mp_obj_t make_engine(const mp_obj_type_t *type, size_t count, size_t named,
                            const mp_obj_t *arguments) {
    mp_arg_check_num(count, named, 5, 5, false);
    engine *self = mp_obj_malloc(engine, type);
    self->image = arguments[0];
    self->on_page = arguments[4];
    self->raised = MP_OBJ_NULL;
    open_image(self);

    piq_options options = {
        .context = (uint32_t)mp_obj_get_int(arguments[1]),
        .batch = (uint32_t)mp_obj_get_int(arguments[2]),
        .cache = (piq_cache)mp_obj_get_int(arguments[3]),
        .yield = {after_page, self},
        .table_bytes = 1, /* none, as the heap may lie in slow memory */
    };
    size_t bytes;
    check(self, piq_bulk_bytes(&self->model, &options, &options.bulk_bytes));
    options.bulk = self->bulk = m_new(uint8_t, options.bulk_bytes);
    check(self, piq_arena_bytes(&self->model, &options, &bytes));
    self->arena = m_new(uint8_t, bytes);
    check(self, piq_start(&self->session, &self->model, &options, self->arena, bytes));
    return MP_OBJ_FROM_PTR(self);
}

static mp_obj_t pin(mp_obj_t object, mp_obj_t page, mp_obj_t memory) {
    engine *self = engine_of(object);
    const mp_buffer_info_t buffer = buffer_of(memory, MP_BUFFER_WRITE);
    check(self, piq_pin(&self->model, (uint32_t)mp_obj_get_int(page), buffer.buf, buffer.len));
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_3(pin_method, pin);

static mp_obj_t encode(mp_obj_t object, mp_obj_t string, mp_obj_t special) {
    engine *self = engine_of(object);
    size_t bytes, count = 0;
    const char *text = mp_obj_str_get_data(string, &bytes);
    const size_t scratch_bytes = piq_encode_scratch_bytes(&self->model, bytes);
    void *scratch = m_new(uint8_t, scratch_bytes);
    uint32_t *tokens = NULL;
    piq_status status = PIQ_ERROR_CONTEXT;
    for (size_t capacity = bytes + 2; status == PIQ_ERROR_CONTEXT; capacity *= 2) {
        tokens = m_new(uint32_t, capacity);
        status = piq_encode(&self->model, text, bytes, mp_obj_is_true(special), tokens, capacity,
                            &count, scratch, scratch_bytes);
    }
    check(self, status);
    const mp_obj_t list = mp_obj_new_list(0, NULL);
    for (size_t i = 0; i < count; i++) mp_obj_list_append(list, MP_OBJ_NEW_SMALL_INT(tokens[i]));
    return list;
}
static MP_DEFINE_CONST_FUN_OBJ_3(encode_method, encode);

static mp_obj_t decode(mp_obj_t object, mp_obj_t token, mp_obj_t starts_text) {
    engine *self = engine_of(object);
    const char *text;
    size_t bytes;
    check(self, piq_decode(&self->model, (uint32_t)mp_obj_get_int(token),
                           mp_obj_is_true(starts_text), &text, &bytes));
    return mp_obj_new_bytes((const byte *)text, bytes);
}
static MP_DEFINE_CONST_FUN_OBJ_3(decode_method, decode);

static mp_obj_t position(mp_obj_t object) {
    return mp_obj_new_int_from_uint(piq_position(engine_of(object)->session));
}
static MP_DEFINE_CONST_FUN_OBJ_1(position_method, position);

static mp_obj_t reset(mp_obj_t object) {
    piq_reset(engine_of(object)->session);
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(reset_method, reset);

static float *logits_of(engine *self, mp_obj_t object) {
    const mp_buffer_info_t buffer = buffer_of(object, MP_BUFFER_WRITE);
    if (buffer.len != self->model.vocabulary * sizeof(float)) check(self, PIQ_ERROR_ARGUMENT);
    return buffer.buf;
}

static mp_obj_t feed(mp_obj_t object, mp_obj_t tokens, mp_obj_t logits) {
    engine *self = engine_of(object);
    const mp_buffer_info_t words = buffer_of(tokens, MP_BUFFER_READ);
    check(self, piq_feed(self->session, words.buf, words.len / sizeof(uint32_t),
                         logits_of(self, logits), 1));
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_3(feed_method, feed);

/* sample(logits, index, temperature, top_k, top_p, seed) */
static mp_obj_t sample(size_t count, const mp_obj_t *arguments) {
    engine *self = engine_of(arguments[0]);
    const piq_sampling sampling = {
        .temperature = mp_obj_get_float_to_f(arguments[3]),
        .top_k = (uint32_t)mp_obj_get_int(arguments[4]),
        .top_p = mp_obj_get_float_to_f(arguments[5]),
        .seed = (uint32_t)mp_obj_get_int_truncated(arguments[6]),
    };
    uint32_t token;
    (void)count;
    check(self, piq_sample(self->session, logits_of(self, arguments[1]), &sampling,
                           (uint32_t)mp_obj_get_int_truncated(arguments[2]), &token));
    return MP_OBJ_NEW_SMALL_INT(token);
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(sample_method, 7, 7, sample);

/* multiply(tensor, x, y) */
static mp_obj_t multiply(size_t count, const mp_obj_t *arguments) {
    engine *self = engine_of(arguments[0]);
    (void)count;
    check(self, piq_multiply(self->session, (uint32_t)mp_obj_get_int(arguments[1]),
                             buffer_of(arguments[2], MP_BUFFER_READ).buf,
                             buffer_of(arguments[3], MP_BUFFER_WRITE).buf));
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_VAR_BETWEEN(multiply_method, 4, 4, multiply);

static const mp_rom_map_elem_t method_table[] = {
    {MP_ROM_QSTR(MP_QSTR_pin), MP_ROM_PTR(&pin_method)},
    {MP_ROM_QSTR(MP_QSTR_encode), MP_ROM_PTR(&encode_method)},
    {MP_ROM_QSTR(MP_QSTR_decode), MP_ROM_PTR(&decode_method)},
    {MP_ROM_QSTR(MP_QSTR_position), MP_ROM_PTR(&position_method)},
    {MP_ROM_QSTR(MP_QSTR_reset), MP_ROM_PTR(&reset_method)},
    {MP_ROM_QSTR(MP_QSTR_feed), MP_ROM_PTR(&feed_method)},
    {MP_ROM_QSTR(MP_QSTR_sample), MP_ROM_PTR(&sample_method)},
    {MP_ROM_QSTR(MP_QSTR_multiply), MP_ROM_PTR(&multiply_method)},
};
static MP_DEFINE_CONST_DICT(methods, method_table);

static MP_DEFINE_CONST_OBJ_TYPE(engine_type, MP_QSTR_Engine, MP_TYPE_FLAG_NONE, make_new,
                                make_engine, locals_dict, &methods);

static const mp_rom_map_elem_t global_table[] = {
    {MP_ROM_QSTR(MP_QSTR___name__), MP_ROM_QSTR(MP_QSTR__piq)},
    {MP_ROM_QSTR(MP_QSTR_Engine), MP_ROM_PTR(&engine_type)},
};
static MP_DEFINE_CONST_DICT(globals, global_table);

const mp_obj_module_t piq_module = {.base = {&mp_type_module},
                                    .globals = (mp_obj_dict_t *)&globals};
MP_REGISTER_MODULE(MP_QSTR__piq, piq_module);
