// Linked into each plugin for fuzzing. It tells the fuzzer where the plugin's counters are.

// `Announcement` in the fuzzer's edges.rs.
struct announcement {
    char magic[8];
    const char *start, *end, *name;
};

// Memory begins with the far end of the stack, which no plugin reaches.
static struct announcement *volatile start_of_memory;

void __sanitizer_cov_8bit_counters_init(const char *start, const char *end) {
    *start_of_memory = (struct announcement){"counters", start, end, PLUGIN};
}
