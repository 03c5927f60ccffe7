#define REGISTER(mask) __builtin_ctzll(mask), __builtin_popcountll(mask)
