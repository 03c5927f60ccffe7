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
