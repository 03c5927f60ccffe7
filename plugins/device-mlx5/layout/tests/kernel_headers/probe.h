/* A place expands to a bit offset and a width. */

typedef unsigned char u8;
typedef unsigned short u16, __be16;
typedef unsigned int u32, __be32;
typedef unsigned long long u64, __be64;

#define __packed __attribute__((packed))
#define BIT(n) (1ull << (n))
#define GENMASK(high, low) ((2ull << (high)) - BIT(low))
#define struct_group(name, ...) struct { __VA_ARGS__ }
#define DECLARE_FLEX_ARRAY(type, name) type name[0]

#define AT(type, member) __builtin_offsetof(struct type, member)
#define SIZE(type, member) sizeof(((struct type *)0)->member)

/* In mlx5_ifc.h each bit is declared as a byte. */
#define IFC(name, member) AT(mlx5_ifc_##name##_bits, member), SIZE(mlx5_ifc_##name##_bits, member)
#define IFC_RUN(name, first, last) \
    AT(mlx5_ifc_##name##_bits, first), \
    AT(mlx5_ifc_##name##_bits, last) + SIZE(mlx5_ifc_##name##_bits, last) - AT(mlx5_ifc_##name##_bits, first)
#define IFC_BITS(name, member, mask) \
    MASKED(AT(mlx5_ifc_##name##_bits, member) + SIZE(mlx5_ifc_##name##_bits, member), mask)

/* The other headers have big-endian members, and masks for their parts. */
#define MEMBER(name, member) 8 * AT(mlx5_##name, member), 8 * SIZE(mlx5_##name, member)
#define RUN(name, first, last) \
    8 * AT(mlx5_##name, first), 8 * (AT(mlx5_##name, last) + SIZE(mlx5_##name, last) - AT(mlx5_##name, first))
#define BITS(name, member, mask) MASKED(8 * (AT(mlx5_##name, member) + SIZE(mlx5_##name, member)), mask)

/* The bits of a mask, in a word that ends at bit offset `end`. */
#define MASKED(end, mask) (end) - 64 + __builtin_clzll(mask), __builtin_popcountll(mask)

#define LIES_AT(offset, width, place) SAME(offset, width, place)
#define SAME(offset, width, found_offset, found_width) ((offset) == (found_offset) && (width) == (found_width))
#define STARTS_AT(offset, width, place) SAME_START(offset, place)
#define SAME_START(offset, found_offset, found_width) ((offset) == (found_offset))
#define OVERLAPS(offset, width, place) MEETS(offset, width, place)
#define MEETS(offset, width, found_offset, found_width) \
    ((offset) <= (found_offset) ? (found_offset) < (offset) + (width) + !(width) : (offset) < (found_offset) + (found_width))
