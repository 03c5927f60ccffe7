#define MEMBER(type, member) 8 * AT(type, member), 8 * SIZE(type, member)
#define RUN(type, first, last) 8 * AT(type, first), 8 * (AT(type, last) + SIZE(type, last) - AT(type, first))
#define BITS(type, member, mask) 8 * AT(type, member) + __builtin_ctzll(mask), __builtin_popcountll(mask)
#define FLAG(type, member, bit) 8 * AT(type, member) + (bit), 1
