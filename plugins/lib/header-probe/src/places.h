/* A place expands to a bit offset and a width. */

typedef unsigned char u8, __u8;
typedef unsigned short u16, __u16, __be16, __le16;
typedef unsigned int u32, __u32, __be32, __le32;
typedef unsigned long long u64, __u64, __be64, __le64;

#define __packed __attribute__((packed))
#define BIT(n) (1ull << (n))
#define GENMASK(high, low) ((2ull << (high)) - BIT(low))
#define struct_group(name, ...) struct { __VA_ARGS__ }
#define DECLARE_FLEX_ARRAY(type, name) type name[0]

#define AT(type, member) __builtin_offsetof(struct type, member)
#define SIZE(type, member) sizeof(((struct type *)0)->member)

#define LIES_AT(offset, width, place) SAME(offset, width, place)
#define SAME(offset, width, found_offset, found_width) ((offset) == (found_offset) && (width) == (found_width))
#define STARTS_AT(offset, width, place) SAME_START(offset, place)
#define SAME_START(offset, found_offset, found_width) ((offset) == (found_offset))
#define OVERLAPS(offset, width, place) MEETS(offset, width, place)
#define MEETS(offset, width, found_offset, found_width) \
    ((offset) <= (found_offset) ? (found_offset) < (offset) + (width) + !(width) : (offset) < (found_offset) + (found_width))
