/* An ICRC plugin in C, with no library and no generated code. It ends each packet with the
 * Adler-32 of the bytes from the BTH's destination QP on, which no router changes.
 *
 *     clang --target=wasm32 -O2 -nostdlib -Wl,--no-entry -o adler32.wasm adler32.c
 *
 * The exports follow the component model's canonical ABI for wit/icrc.wit.
 */
#include <stddef.h>
#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))
#define ICRC(name) EXPORT("wasmnic:plugin/icrc@0.1.0#" name)

enum { IPV4 = 20, IPV6 = 40, UDP = 8, DESTINATION_QP = 5, MODULUS = 65521 };

/* Arguments are placed here, and last for one call. */
static _Alignas(8) uint8_t arena[64 * 1024];
static size_t used;

EXPORT("cabi_realloc") void *allocate(void *old, size_t old_size, size_t alignment, size_t size) {
    size_t start = (used + alignment - 1) / alignment * alignment;
    if (old_size > 0 || size > sizeof arena - start)
        __builtin_trap();
    used = start + size;
    return arena + start;
}

/* result<description, string> */
struct started {
    uint8_t is_error;
    struct {
        uint8_t has_recipe;
        uint32_t recipe[4];
        uint8_t verify;
    } description;
};

/* The arguments are the fields of `boot`. */
ICRC("start")
const struct started *start(const char *nic, size_t nic_length, uint64_t mac, uint64_t bits_per_second,
                            const void *parameters, size_t parameter_count, int log_level, int after_crash) {
    static const struct started answer = {.description.verify = 1};
    used = 0;
    return &answer;
}

ICRC("checksum") uint32_t checksum(const uint8_t *packet, size_t length) {
    uint32_t low = 1, high = 0;
    for (size_t at = (packet[0] >> 4 == 4 ? IPV4 : IPV6) + UDP + DESTINATION_QP; at < length; at++) {
        low = (low + packet[at]) % MODULUS;
        high = (high + low) % MODULUS;
    }
    used = 0;
    return high << 16 | low;
}
