// Linked into plugins for fuzzing. Each instance logs an edge's address when it first gets there.

#include <stdint.h>

enum { TRACE = 4 };

__attribute__((import_module("wasmnic:plugin/logging@0.1.0"), import_name("log")))
void host_log(int level, const char *message, int length);

// A plugin may not call the host while it allocates or frees for it. Around `start` it does both
// with less stack than this, and so uses up those edges in silence.
enum { SHALLOW = 128 };
extern char __stack_high;

void __sanitizer_cov_trace_pc_guard_init(uint32_t *start, uint32_t *stop) {}

void __sanitizer_cov_trace_pc_guard(uint32_t *guard) {
    if (*guard)
        return;
    *guard = 1;
    if (&__stack_high - (char *)__builtin_frame_address(0) < SHALLOW)
        return;
    uintptr_t place = (uintptr_t)guard >> 2;
    char name[] = {'@' + (place & 63), '@' + (place >> 6 & 63), '@' + (place >> 12 & 63)};
    host_log(TRACE, name, sizeof name);
}
